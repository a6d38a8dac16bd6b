"""The scorer: what a score is, and the threshold that it must reach.

The network turns each step into an *embedding*, a vector of numbers. The embeddings of the
crossing that is being judged, with the walker's body weight, are the *probe*. A *template* is an
average of a person's stored steps and body weights. Everyone has one template of all their steps,
and may have more, such as one for each pace. A person's score is that of their best template.
A *genuine* score compares a probe with the walker's own template, and an *impostor* score compares
it with anybody else's.

What a score is
---------------
A score is a log-likelihood ratio. It says how much likelier the probe is if this person made it
than if a stranger did. Zero favours neither, and each further point multiplies the odds for this
person by e. Gait and body weight are taken as independent evidence, so their ratios add:

    score = gait / overconfidence + weight                          (`Templates.combined`)

    gait   = log p(mean embeddings | this person) - log p(mean embeddings | a stranger)
    weight = log p(body weight | this person)     - log p(body weight | a stranger)

Both densities of `gait` are normal. A stranger's embeddings lie about the centre of the site's
people, and vary by the between-person covariance plus the within-person covariance. This person's
lie about their template, and vary only by the within-person covariance plus the template's own
uncertainty. So a probe scores high when it is close to the template, and higher still when the
template is unusual. More steps, in the probe or behind the template, make the evidence stronger.
`plda.py` has the formulas, and estimates the two covariances from the gallery.

The gait ratio is a sum over K dimensions that it treats as independent. They are not quite, so it
overstates the evidence, and is divided by `overconfidence` = 0.42 * sqrt(K). `weight.py` gives the
weight ratio, which allows for a bag and for drift since enrolment.

How the threshold is set, and why
---------------------------------
No fixed threshold would do. A stranger has more chances in a larger gallery, and impostor scores
depend on the site, on the plates, and on the number of steps. So the user chooses the *stranger
rate*, the share of strangers' crossings that may be given a name, and the threshold follows:

1. A stranger is compared with each of N people, so one comparison may pass at the rate r for
   which 1 - (1 - r)^N is the stranger rate (`rate_per_comparison`). N is the size of the gallery,
   or 1 when a card says whom to compare with.
2. A door has no strangers to measure, and r is too rare to count: 1% among 100 people is one
   comparison in 10,000. So members are left out of the fit in turn and scored as strangers, and a
   normal distribution is fitted to their higher gait scores (`impostors.py`).
3. The members' weights, compared with each other, show what weight adds to an impostor's score.
4. The threshold t solves P(an impostor's score >= t) = 0.85 * r (`Scorer.threshold`).
   The 0.85 is a margin for crossings that have more steps than the members' showed.

Where a stranger would get an extra chance, the callers first multiply the rate by a factor below 1,
which raises the threshold. These are all the factors:

    0.6    if the crossing was first judged by a lone step              `recognition/decider.py`
    0.05   on r, for a person whose steps changed since the last fit    `recognition/roster.py`
    1 / k  if a card is tried against k ended, unnamed crossings;
           later cards share what is left of each crossing's rate       `door/attempts.py`
    0.01   to learn from a crossing, which needs more certainty         `recognition/learning.py`

Genuine scores play no part in it: the threshold bounds the mistakes that let someone in, and
members are named as often as that allows. `recognition/decider.py` names the best-scoring person
if they reach their threshold and clearly lead the next person.
"""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from statistics import NormalDist

import numpy as np

from treadid.model.metadata import ModelInfo, Tail
from treadid.scoring import impostors, weight
from treadid.scoring.embeddings import Counts, EmbeddedSteps, Probe, evenly_spaced, is_sided
from treadid.scoring.plda import fit_plda
from treadid.scoring.templates import Templates
from treadid.signals import Floats

_MOST_FITTED_PEOPLE = 1000  # more would hardly change the fit
# Thresholds aim at the rate times this. A stranger's crossing may have more steps, and so more
# chances, than the members' stored passes could show.
_RATE_AIM = 0.85

# The points at which an impostor's gait score is tabulated, in standard deviations from its mean,
# and the log of the share of impostors who score above each.
DEVIATES = np.linspace(-9, 9, 361)
_LOG_SHARE_ABOVE = np.log([math.erfc(deviate / math.sqrt(2)) / 2 for deviate in DEVIATES])


class Scorer:
    """The PLDA and the thresholds that are fitted to one gallery, for steps of one coverage.

    It depends on nothing but its arguments, so doors that share a gallery score alike, provided
    that they give `people` in the same order. `width` is the length of a step's embedding, and
    `today` counts days from 1970. Thread-safe.
    """

    def __init__(
        self,
        info: ModelInfo,
        width: int,
        coverage: int,
        people: Sequence[EmbeddedSteps],
        today: float,
    ) -> None:
        self._info, self._today = info, today
        self._sided = is_sided(info, coverage)
        self._fit = partial(fit_plda, info, width, coverage)
        self.people = [_well_seen(own) for own in evenly_spaced(people, _MOST_FITTED_PEOPLE)]
        self.plda = self._fit(self.people)
        self._weight_histograms: dict[float, impostors.Histogram] = {}
        self._thresholds: dict[tuple[Counts, Counts, float, float], float] = {}

    def templates(self, people: Sequence[EmbeddedSteps]) -> Templates:
        """Return these people's templates, which probes can be scored against."""
        return Templates(self.plda, people, self._sided, self._today)

    def threshold(self, templates: Templates, row: int, probe: Probe, rate: float) -> float:
        """Return the score that at most `rate` of strangers' crossings reach against a template.

        It depends on how many steps the probe and the template hold, but not on their values.
        """
        key = (templates.step_counts(row), probe.counts, probe.weight_error, rate)
        if (threshold := self._thresholds.get(key)) is None:
            # The tail is on a standard scale. Turn it into gait scores for these numbers of steps.
            mean, deviation = self._tail_for(probe)
            comparison = templates.comparison(probe.counts)
            ratios = comparison.ratios(mean + deviation * DEVIATES, templates.kinds[row])
            gait_scores = ratios / self.plda.overconfidence
            weight_scores = self._weight_histogram(probe.weight_error)
            threshold = score_reached_by(_RATE_AIM * rate, gait_scores, weight_scores)
            self._thresholds[key] = threshold
        return threshold

    def z_scores(self, templates: Templates, probe: Probe) -> Floats:
        """Return a probe's score against each template, in standard deviations above impostors'.

        The impostors are taken to weigh the same as the template's person. So an equal body weight
        adds nothing to a z-score, and a different one lowers it.
        """
        equal_weight = weight.log_ratio(
            templates.log_weight[:, None], templates.weight_terms(probe.weight_error)
        )
        scores = templates.score(probe, np.arange(len(equal_weight))) - equal_weight
        comparison = templates.comparison(probe.counts)
        standardised = comparison.standardised(self.plda.overconfidence * scores, templates.kinds)
        mean, deviation = self._tail_for(probe)
        return (standardised - mean) / deviation

    def prepare(self) -> None:
        """Measure the impostor scores in advance, so that the first crossing need not wait."""
        self._tails, self._member_weights  # noqa: B018

    def _tail_for(self, probe: Probe) -> tuple[float, float]:
        """Return the mean and standard deviation of impostors' standardised gait scores."""
        # A model that needs two steps gives one embedding a pass, which is not a lone step.
        tail = self._tails[probe.is_lone and self._info.inputs.one_step]
        return tail.middle, tail.spread

    @cached_property
    def _tails(self) -> list[Tail]:
        """The distribution of impostors' gait scores: for whole crossings, then for lone steps."""
        prior, pairs = self._info.prior, math.comb(len(self.people), 2)
        tails = prior.strangers
        if pairs:
            held_out = impostors.held_out_scores(self._fit, self.people, self._sided)
            pairs = min(pairs, len(held_out.crossings))
            tails = impostors.fit_tails(held_out, pairs, prior)
        return [impostors.with_safety_margin(tail, pairs) for tail in tails]

    def _weight_histogram(self, probe_error: float) -> impostors.Histogram:
        if probe_error not in self._weight_histograms:
            log_weight, variance = self._member_weights
            histogram = impostors.weight_histogram(log_weight, variance + probe_error**2)
            self._weight_histograms[probe_error] = histogram
        return self._weight_histograms[probe_error]

    @cached_property
    def _member_weights(self) -> tuple[Floats, Floats]:
        """The log weights of a sample of the members, and the variance of each."""
        if not self.people:  # any one weight will do: every impostor is then taken to share it
            return np.zeros(1), np.array([weight.STRIDE_ERROR**2])
        members = self.templates(evenly_spaced(self.people, impostors.MOST_COMPARED_PEOPLE))
        first_rows = np.unique(members.person, return_index=True)[1]
        return members.log_weight[first_rows], members.weight_variance[first_rows]


def rate_per_comparison(stranger_percent: float, people: int) -> float:
    """Return how often a stranger may pass for one member, if they are compared with so many."""
    return -math.expm1(math.log1p(-stranger_percent / 100) / people)


def score_reached_by(rate: float, gait_scores: Floats, weight_scores: impostors.Histogram) -> float:
    """Return the score that `rate` of impostors reach, with their gait and weight added.

    `gait_scores` holds an impostor's gait score at each of `DEVIATES`.
    """
    added, shares = weight_scores
    # The answer lies between the gait score that is reached at this rate plus the least that
    # weight adds, and the same plus the most. Find the rate at some levels there, and interpolate.
    gait_alone = np.interp(-NormalDist().inv_cdf(rate), DEVIATES, gait_scores)
    levels = np.linspace(gait_alone + added.min(), gait_alone + added.max(), 32)
    rates = np.exp(np.interp(levels[:, None] - added, gait_scores, _LOG_SHARE_ABOVE)) @ shares
    return float(np.interp(-math.log(rate), -np.log(rates), levels))


def _well_seen(steps: EmbeddedSteps) -> EmbeddedSteps:
    """Leave out the steps that count for less than half as much as the person's best."""
    kept = steps["share"] >= steps["share"].max() / 2
    return steps if kept.all() else steps[kept]
