"""Reads a model's `ModelInfo` from its manifest."""

from functools import cache

from edgeage.age import ModelInfo, checked_tells_apart, implied_tells_apart
from edgeage.arrays import Floats
from edgeage.models.manifest import DEFAULT_FACE_MODEL, DEFAULT_GAIT_MODEL, Model, bundled_names


def read_model_info(model: Model) -> ModelInfo:
    with model.reading():
        cue = model.manifest["task"].removesuffix("-age")
        synthetic = bool(model.manifest["training"]["synthetic"])
        # 0.3.0 wrote no such entry.
        tells_apart = checked_tells_apart(model.manifest.get("tells_apart", implied_tells_apart(cue, synthetic)))
    return ModelInfo(cue, model.name, synthetic, tells_apart, model.mean_distribution())


@cache
def bundled_model_info(name: str) -> ModelInfo:
    return read_model_info(Model(name))


def mean_distribution_of(model: ModelInfo) -> Floats:
    """An age that was rebuilt from its figures has only its model's name. An unknown name gets the default model's."""
    if model.mean_distribution is not None:
        return model.mean_distribution
    return _bundled_mean_distribution(model.name, model.cue)


@cache
def _bundled_mean_distribution(name: str, cue: str) -> Floats:
    default = DEFAULT_GAIT_MODEL if cue == "gait" else DEFAULT_FACE_MODEL
    return Model(name if name in bundled_names() else default).mean_distribution()
