"""Expected counts with bounds. People whose cues tell the same ages apart are counted together, as a subcrowd."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeage import _native
from edgeage.age import AGES, CHILDHOOD_ENDS, ModelInfo
from edgeage.arrays import Doubles, Floats, Indices, Ints
from edgeage.population.crowd import NO_AGE, Crowd, model_key
from edgeage.population.mix import Mix, estimate_coarse_mix, estimate_mix, sample_of
from edgeage.population.votes import UNWEIGHTED, Tally, check_rows, sum_votes
from edgeage.provenance import mean_distribution_of

_BIAS = 0.13  # of the smaller of a count and the rest: the model's own error, which a larger crowd does not shrink
_Z_90 = 1.645
_EVERY_EDGE = np.arange(AGES + 1, dtype=np.int32)
_STEP_SCALE = 2.0  # of the log odds by which a crowd's children, or its seniors, differ from the prior's
# An edge between two groups is shown when this share of the people, or this many, have a cue that can tell it.
_MIN_TELLING_SHARE = 0.2
_MIN_TELLING_PEOPLE = 30
# Nor is it shown when more of the people than this are in counts where nobody has, such as another camera's.
_MAX_BORROWING_SHARE = 0.5
_ONE_HOT = np.eye(AGES, dtype=np.float32)
_PRIOR_PEOPLE = 1e-3  # the weight of the model's own mix, which decides only where nobody else was seen


class Estimate(NamedTuple):
    """Each has a row per count and a column per group. `low` and `high` are 90% bounds."""

    expected: Doubles
    low: Doubles
    high: Doubles


class Subcrowds:
    """All the members of a crowd who have an age."""

    def __init__(self, crowd: Crowd, method: str) -> None:
        self._count_total = crowd.count_total
        model_count = len(crowd.models)
        aged = crowd.model_indices != NO_AGE
        cells = crowd.count_indices[aged].astype(np.intp) * model_count + crowd.model_indices[aged]
        sizes = np.bincount(cells, minlength=crowd.count_total * model_count)
        self._sizes = sizes.reshape(crowd.count_total, model_count)
        self._tells = np.array([_tells(model) for model in crowd.models], bool).reshape(-1, len(_EVERY_EDGE))
        model_sizes = self._sizes.sum(0)
        shared_tells = _share_adult_edges(self._tells, model_sizes) if method == "mix" else self._tells
        models_by_edges: dict[tuple[int, ...], list[int]] = {}
        for index in np.flatnonzero(model_sizes).tolist():
            models_by_edges.setdefault(tuple(_EVERY_EDGE[shared_tells[index]].tolist()), []).append(index)
        finest_first = sorted(models_by_edges, key=lambda told: (-told[-2], -len(told), told))
        self._subcrowds = [_Subcrowd(crowd, method, models_by_edges[told], told) for told in finest_first]

    def supported_edges(self, edges: Ints) -> Ints:
        """These edges, without those that only a prior could place. An outer one moves out to one that is told."""
        told = self._told_edges()
        first = told[told <= edges[0]].max()
        last = told[told >= edges[-1]].min()
        kept = np.intersect1d(edges, told)
        # Where groups merge, they still part at the end of childhood, which every cue is for.
        if CHILDHOOD_ENDS in told and first < CHILDHOOD_ENDS < last:
            above = edges[edges >= CHILDHOOD_ENDS].min(initial=AGES)
            below = edges[edges <= CHILDHOOD_ENDS].max(initial=0)
            if above not in told or below not in told:
                kept = np.append(kept, CHILDHOOD_ENDS)
        return np.union1d(kept, [first, last]).astype(np.int32)

    def estimate(self, edges: Ints) -> Estimate:
        totals = np.zeros((len(Estimate._fields), self._count_total, len(edges) - 1))
        seen = np.zeros(AGES)  # the people of the finer subcrowds, by year
        for index, subcrowd in enumerate(self._subcrowds):
            by_year = seen + _PRIOR_PEOPLE * subcrowd.prior
            if np.isin(edges, subcrowd.told).all():
                totals += subcrowd.estimate(edges)
            else:
                totals += _spread_over_groups(subcrowd, self._subcrowds[:index], by_year, edges)
            sizes = np.diff(subcrowd.told)
            shares = by_year / np.add.reduceat(by_year, subcrowd.told[:-1]).repeat(sizes)
            seen += shares * subcrowd.rough_totals(subcrowd.told).repeat(sizes)
        expected, low, high = totals
        return Estimate(expected, np.minimum(low, expected), np.maximum(high, expected))

    def _told_edges(self) -> Indices:
        """Every age at which enough people's cues tell younger from older."""
        count_sizes = self._sizes.sum(1)
        borrowing = count_sizes @ ~((self._sizes > 0) @ self._tells)
        is_own = borrowing <= _MAX_BORROWING_SHARE * count_sizes.sum()
        return np.flatnonzero(_enough_tell(self._tells, self._sizes.sum(0)) & is_own)


def _tells(model: ModelInfo) -> NDArray[np.bool_]:
    """Per edge."""
    return np.isin(_EVERY_EDGE, _EVERY_EDGE if model.tells_apart is None else (0, *model.tells_apart, AGES))


def _enough_tell(tells: NDArray[np.bool_], model_sizes: Indices) -> NDArray[np.bool_]:
    """Per edge. `tells` has a row per model."""
    return np.asarray(model_sizes @ tells >= min(_MIN_TELLING_SHARE * model_sizes.sum(), _MIN_TELLING_PEOPLE))


def _share_adult_edges(tells: NDArray[np.bool_], model_sizes: Indices) -> NDArray[np.bool_]:
    """Coarse models that differ only after childhood get the same edges: those that enough of their people tell.

    Fusion tells 65 only for those whose looks are plain, who are mostly young. They are no fair sample of the rest, so
    everyone's evidence has to go into one estimate of the mix.
    """
    shared = tells.copy()
    is_coarse = ~tells.all(1)
    childhood = tells[:, : CHILDHOOD_ENDS + 1]
    for model in np.flatnonzero(is_coarse & (model_sizes > 0)):
        alike = is_coarse & (childhood == childhood[model]).all(1)
        shared[model] = _enough_tell(tells[alike], model_sizes[alike])
    return shared


class _Subcrowd:
    """The members with these models, all of which can tell the groups between the edges `told`."""

    def __init__(self, crowd: Crowd, method: str, models: list[int], told: tuple[int, ...]) -> None:
        self._crowd = crowd
        self._method = method
        self._models = models
        self.told = np.array(told, np.int32)
        self.members = np.flatnonzero(np.isin(crowd.model_indices, self._models))
        self.sizes = np.bincount(crowd.count_indices[self.members], minlength=crowd.count_total)[:, None]

        # Every model's ages are brought to the prior of the commonest one. Who came first must not break a tie.
        sizes = np.bincount(crowd.model_indices[self.members])
        commonest = min((crowd.models[at] for at in np.flatnonzero(sizes == sizes.max())), key=model_key)
        self.prior = mean_distribution_of(commonest)
        priors = np.stack([mean_distribution_of(model) if method == "mix" else self.prior for model in crowd.models])
        self._prior_ratios = (self.prior / priors).astype(np.float32)
        self._sample = self._read_sample()
        self._mix = self._estimate_mix() if method == "mix" else None
        self._weights = self._mix.weights if self._mix else UNWEIGHTED

    def estimate(self, edges: Ints) -> Estimate:
        tally = self._tally(edges)
        share_variances = self._mix.share_variances(edges) if self._mix else 0.0
        expected = tally.votes
        variances = tally.variances
        if self._method == "hard":  # its votes claim to be certain, so binomial noise stands in
            variances = expected * (1 - expected / self.sizes.clip(min=1))
        bias = _BIAS * np.minimum(expected, self.sizes - expected)
        margin = _Z_90 * np.sqrt(variances + share_variances * self.sizes**2 + bias**2)
        bounds = np.rint([expected - margin, expected + margin]).clip(0, self.sizes)
        low, high = bounds + 0.0  # turns -0.0 into 0.0
        return Estimate(expected, low, high)

    def rough_totals(self, edges: Ints) -> Doubles:
        """Per group, over all counts, from the sample alone."""
        probs = self._sample
        rows = np.arange(len(probs))
        if self._method == "hard":
            probs, rows = _at_their_means(probs, rows)
        return sum_votes(probs, rows, self._weights, edges) * (len(self.members) / len(self._sample))

    def _estimate_mix(self) -> Mix:
        if len(self.told) == len(_EVERY_EDGE):
            return estimate_mix(self._sample, self.prior)
        # A coarse model's crowd differs from the prior only by a step at each end of a wide group.
        is_wide = np.diff(self.told) > 1
        steps = self.told[1:-1][is_wide[:-1] | is_wide[1:]]
        years = np.arange(AGES)[:, None]
        basis = _STEP_SCALE * np.where(steps <= CHILDHOOD_ENDS, years < steps, years >= steps)
        return estimate_coarse_mix(self._sample, self.prior, basis)

    def _read_sample(self) -> Floats:
        chosen = sample_of(self.members)
        sample = np.concatenate([batch.probs[batch.rows] for batch in self._crowd.read(chosen)])
        check_rows(sample, np.arange(len(sample)))
        sample *= self._prior_ratios[self._crowd.model_indices[chosen]]
        return np.asarray(sample / sample.sum(1, keepdims=True))

    def _tally(self, edges: Ints) -> Tally:
        crowd = self._crowd
        tally = Tally(crowd.count_total, edges)
        for members, probs, rows in crowd.read(self.members):
            if self._method == "hard":
                probs, rows = _at_their_means(probs, rows)
            count_indices = crowd.count_indices[members]
            model_indices = crowd.model_indices[members]
            for model in self._models:
                theirs = model_indices == model
                weights = self._weights * self._prior_ratios[model]
                tally.add(probs, rows.compress(theirs), count_indices.compress(theirs), weights)
        return tally


def _at_their_means(probs: Floats, rows: Indices) -> tuple[Floats, Indices]:
    """Distributions that are each certain of one age, and which of them stands for each row."""
    check_rows(probs, rows)
    means, _ = _native.moments(probs)
    return _ONE_HOT, np.rint(means[rows]).astype(np.intp).clip(max=AGES - 1)


def _spread_over_groups(subcrowd: _Subcrowd, finer: list[_Subcrowd], by_year: Doubles, edges: Ints) -> Estimate:
    """Counts the groups that it can tell, and shares each out among the groups asked for as `by_year` runs."""
    told = subcrowd.told
    at_or_below = told[told.searchsorted(edges, "right") - 1]
    at_or_above = told[told.searchsorted(edges)]
    own_edges = np.union1d(at_or_below, at_or_above).astype(np.int32)
    by_own_group = subcrowd.estimate(own_edges)
    below = np.concatenate([[0], by_year.cumsum()])  # per edge: the people who are younger

    totals = np.zeros((len(Estimate._fields), len(subcrowd.sizes), len(edges) - 1))
    for own, (start, end) in enumerate(pairwise(own_edges)):
        cuts = edges.clip(start, end)
        shares = np.diff(below[cuts]) / (below[end] - below[start])
        # A share is known as well as the number of people allows whose cues tell both ends of its group.
        # Only those in the same count are witnesses: another camera or hour may have another crowd.
        witnesses = np.zeros((len(subcrowd.sizes), len(shares)))
        for other in finer:
            tells = np.isin(cuts, other.told)
            (people,) = other.rough_totals(np.array([start, end], np.int32))
            witnesses += people * (other.sizes / len(other.members)) * (tells[:-1] & tells[1:])
        low, high = _wilson_interval(shares, witnesses)
        # A group that holds none of its own group, or all of it, has a certain share.
        spans = np.diff(cuts) / (end - start)
        certain = (spans == 0) | (spans == 1)
        own_shares = shares, np.where(certain, spans, low), np.where(certain, spans, high)
        for total, figure, share in zip(totals, by_own_group, own_shares, strict=True):
            total += figure[:, own, None] * share
    expected, low, high = totals
    return Estimate(expected, np.floor(low.clip(min=0) + 1e-9), np.ceil(high - 1e-9).clip(max=subcrowd.sizes))


def _wilson_interval(shares: Doubles, size: Doubles) -> tuple[Doubles, Doubles]:
    """90% bounds on shares of this many people. With nobody, they run from 0 to 1."""
    center = (size * shares + _Z_90**2 / 2) / (size + _Z_90**2)
    margin = _Z_90 * np.sqrt(size * shares * (1 - shares).clip(min=0) + _Z_90**2 / 4) / (size + _Z_90**2)
    return center - margin, center + margin
