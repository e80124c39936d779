"""People to count, wherever their distributions are kept."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from edgeage.age import ModelInfo
from edgeage.arrays import Floats, Indices, Ints
from edgeage.models.manifest import DEFAULT_FACE_MODEL
from edgeage.population.items import People
from edgeage.provenance import bundled_model_info, mean_distribution_of

NO_AGE = -1  # in place of a model's index


class Batch(NamedTuple):
    """The distributions of some members."""

    members: Indices
    probs: Floats
    rows: Indices  # which row of `probs` is each member's


class Crowd(NamedTuple):
    """Its members are numbered from 0. Each belongs to one of several separate counts, such as the hours of a day."""

    models: list[ModelInfo]
    model_indices: Ints  # per member
    count_indices: Ints  # per member
    count_total: int
    read: Callable[[Indices], Iterable[Batch]]  # takes members in rising order


def model_key(model: ModelInfo) -> tuple[str, str, bool, tuple[int, ...], bytes]:
    """Ages from one model under two priors are counted as two models' are. Keys also give models an order."""
    mean = np.asarray(mean_distribution_of(model), np.float32)
    return model.cue, model.name, model.synthetic, model.tells_apart or (), mean.tobytes()


def crowd_of(people: People) -> Crowd:
    """As one count. Those with an age come first."""
    model_indices = np.full(len(people.items), NO_AGE, np.int32)
    if people.ages is None:
        models = [bundled_model_info(DEFAULT_FACE_MODEL)]
        model_indices[:] = 0
    else:
        models = []
        indices: dict[tuple[object, ...], int] = {}
        for member, age in enumerate(people.ages):
            model = age.model_info
            model_indices[member] = indices.setdefault(model_key(model), len(models))
            if len(indices) > len(models):
                models.append(model)
    return Crowd(
        models=models,
        model_indices=model_indices,
        count_indices=np.zeros_like(model_indices),
        count_total=1,
        read=lambda members: [Batch(members, people.probs, members)],
    )
