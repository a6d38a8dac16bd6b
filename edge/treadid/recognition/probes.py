"""Embeds passes, whole or partly seen, and joins those of one crossing into its probe."""

from collections.abc import Sequence

import numpy as np

from treadid.gait.features import MEASURED, channels_of, features_of
from treadid.gait.step import Pass, Step
from treadid.model.runtime import Model
from treadid.recognition.passes import shares_a_step
from treadid.scoring.embeddings import SIDE, Probe, coverage_of, embed_steps
from treadid.scoring.weight import GUESS_ERROR, PARTIAL_ERROR, STRIDE_ERROR, log_weights_of

# A partly seen step counts for this power of its share of the stance. Less than the least is noise.
SEEN_POWER, LEAST_SEEN = 2, 0.3


def refusal(model: Model, walk: Pass) -> str | None:
    """Return why the model cannot read a pass, or None."""
    if not set(model.info.inputs.channels).issubset(MEASURED[channels_of(walk)]):
        return "needs_channels"
    whole = [step for step in walk.steps if step.whole]
    if not whole:
        return "too_little_seen"
    return None if len(whole) == 2 or model.one_step else "needs_two_steps"


def probe_of(model: Model, walk: Pass) -> Probe | None:
    """Return what one pass shows, or None if the model can make nothing of it."""
    if refusal(model, walk):
        return None
    features = features_of([walk], model.frames)
    (log_weight,), (weight_error,) = log_weights_of(features)
    # Steps also come by sync and restore. The network would take a damaged one for an unseen one.
    if weight_error != (STRIDE_ERROR if len(walk.steps) == 2 else GUESS_ERROR):
        return None
    if not all(step.whole for step in walk.steps):
        weight_error = PARTIAL_ERROR
    if model.one_step:
        used = [(step, share) for step in walk.steps if (share := _share(model, step))]
        feet = tuple([int(step.side == "right") for step, _ in used])
        shares = tuple([share for _, share in used])
    else:
        feet, shares = (0,), (1.0,)
    embeddings = embed_steps(model, features)[0].take(feet, axis=0)
    # One person's NaN, or a value too large to store, would spoil everyone's fit.
    if not 0 < np.vdot(embeddings, embeddings) < 1e9:
        return None
    side_known = walk.steps[0].side_known and walk.steps[-1].side_known
    coverage = coverage_of(channels_of(walk), side_known)
    return Probe(embeddings, feet, shares, coverage, log_weight, weight_error)


def extended(model: Model, so_far: Probe | None, earlier: Pass | None, walk: Pass) -> Probe | None:
    """Return a crossing's probe after one more pass. `earlier` is the pass before it."""
    new = probe_of(model, walk)
    if so_far is None or new is None:
        return new or so_far
    if (so_far.coverage ^ new.coverage) & SIDE:  # a guessed side may have been wrong
        return max(new, so_far, key=lambda probe: sum(probe.shares))
    if earlier is None or not shares_a_step(earlier, walk):
        return so_far.joined(aligned(new, so_far))
    if not model.one_step:
        return so_far.joined(new._replace(shares=(0.5,)))
    first_foot = int(walk.steps[0].side == "right")
    unseen = slice(int(new.feet[0] == first_foot), None)
    steps = {name: getattr(new, name)[unseen] for name in ("embeddings", "feet", "shares")}
    return so_far.joined(new._replace(**steps)) if steps["feet"] else so_far


def crossing_probe(model: Model, passes: Sequence[Pass]) -> Probe | None:
    probe, earlier = None, None
    for walk in passes:
        probe, earlier = extended(model, probe, earlier, walk), walk
    return probe


def aligned(probe: Probe, reference: Probe) -> Probe:
    """If a probe's sides were guessed, swap them where that agrees better with the reference."""
    if probe.coverage & SIDE or not _asymmetry(probe) @ _asymmetry(reference) < 0:
        return probe
    return probe._replace(feet=tuple(1 - foot for foot in probe.feet))


def _asymmetry(probe: Probe) -> np.ndarray:
    """Return how the left foot differs from the right, squashed so that no few values decide."""
    ((left, right),) = probe.foot_means(probe.embeddings)
    return np.tanh(1.5 * (left - right) / (np.std(left - right) + 1e-20))


def _share(model: Model, step: Step) -> float:
    if step.whole:
        return 1.0
    seen = step.seen[1] - step.seen[0]
    return seen**SEEN_POWER if model.info.inputs.step_by_step and seen >= LEAST_SEEN else 0.0
