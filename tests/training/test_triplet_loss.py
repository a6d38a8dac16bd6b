import pytest
import torch
from pytorch_metric_learning import distances, losses, miners, reducers

from treadid_training.fitting.triplet_loss import batch_hard_loss
from treadid_training.recipes.paper import draw_batches

MARGIN = 0.3


def slow_loss(embeddings, person):
    terms = []
    for a, anchor in enumerate(embeddings):
        distance = [torch.dist(anchor, other) for other in embeddings]
        positives = [d for i, d in enumerate(distance) if i != a and person[i] == person[a]]
        negatives = [d for i, d in enumerate(distance) if person[i] != person[a]]
        if positives and negatives:
            terms.append(torch.relu(max(positives) - min(negatives) + MARGIN))
    return sum(terms) / len(terms)


def library_loss(embeddings, person):
    distance = distances.LpDistance(normalize_embeddings=False)
    triplets = miners.BatchHardMiner(distance=distance)(embeddings, person)
    loss = losses.TripletMarginLoss(MARGIN, distance=distance, reducer=reducers.MeanReducer())
    return loss(embeddings, person, triplets)


@pytest.mark.parametrize("oracle", [slow_loss, library_loss])
@pytest.mark.parametrize("seed", range(5))
def test_loss_and_gradient_agree_with(oracle, seed):
    torch.manual_seed(seed)
    person = torch.cat([torch.randint(8, (23,)), torch.tensor([8])])  # the last has no positive
    embeddings = (torch.randn(9, 5)[person] + 0.5 * torch.randn(24, 5)).requires_grad_()
    ours, theirs = batch_hard_loss(embeddings, person, MARGIN), oracle(embeddings, person)
    assert ours > 0
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss, embeddings) for loss in (ours, theirs)))


@pytest.mark.parametrize("person", [[0, 1, 2], [0, 0, 0]])
def test_a_batch_without_a_triplet_teaches_nothing(person):
    embeddings = torch.eye(3, requires_grad=True)
    loss = batch_hard_loss(embeddings, torch.tensor(person), MARGIN)
    loss.backward()
    assert loss == 0
    assert not embeddings.grad.any()


def test_a_pass_drawn_twice_has_a_finite_gradient():
    embeddings = torch.tensor([[1.0, 0], [1, 0], [1, 0.1]], requires_grad=True)
    loss = batch_hard_loss(embeddings, torch.tensor([0, 0, 1]), MARGIN)
    loss.backward()
    assert loss.item() == pytest.approx(0.2)
    assert embeddings.grad.isfinite().all()


def test_the_sampler_draws_people_alike_however_many_passes_they_have():
    torch.manual_seed(0)
    person = torch.repeat_interleave(torch.tensor([2700, 271, 30]))
    batches = draw_batches(person, 1000)
    assert [len(batch) for batch in batches] == [1000] * 3  # the batch of one is dropped
    assert person[torch.cat(batches)].bincount().tolist() == pytest.approx([1000] * 3, rel=0.1)
