"""A graph's probes, and the outputs that they should give. A model folder carries those outputs.

The probes are part of the folder's format. They are made with integers from a hash, so that every machine and every
NumPy makes the same ones.
"""

import hashlib
from math import prod
from pathlib import Path

import numpy as np

from edgeage.arrays import Floats, Pixels
from edgeage.errors import ModelError
from edgeage.models.manifest import Graph, Shape

# The mean level and the contrast of each probe: ordinary, dark, glaring, white, harsh and black.
_LIGHTS = ((120, 6), (10, 1), (200, 20), (255, 0), (120, 12), (0, 0))
_WEIGHTS_BY_CELL = {2: 2, 4: 3, 8: 4, 16: 6, 32: 8}  # coarse detail is stronger, as in a photo
_KEPT_VALUES = 512  # of each output of each probe
_PRIME = 1_000_003  # steps through a map without keeping to one column


def item_shapes(graph: Graph) -> list[Shape]:
    """The corners of the graph's range and an odd size between, without the batch axis."""
    odd = tuple(
        ((low + high) // 2 // graph.stride | 1) * graph.stride if low + 1 < high else low
        for low, high in zip(graph.min_shape, graph.opt_shape, strict=True)
    )
    return list(dict.fromkeys(shape[1:] for shape in (graph.min_shape, odd, graph.opt_shape, graph.max_shape)))


def probes(item_shape: Shape) -> Pixels:
    """One item in each light, with detail at every scale."""
    *planes, height, width = item_shape
    items = []
    for level, contrast in _LIGHTS:
        texture = np.zeros(item_shape, np.int32)
        for cell, weight in _WEIGHTS_BY_CELL.items():
            coarse_shape = (*planes, height // cell + 1, width // cell + 1)
            noise = hashlib.shake_128(f"{level} {contrast} {cell}".encode()).digest(prod(coarse_shape))
            coarse = np.frombuffer(noise, np.int8).astype(np.int32).reshape(coarse_shape) * weight
            texture += coarse.repeat(cell, -2).repeat(cell, -1)[..., :height, :width]
        items.append((level + contrast * texture // 106).clip(0, 255).astype(np.uint8))
    return np.stack(items)


def kept_values(output: Floats) -> Floats:
    """A row per item: all of a small output, and a scattered sample of a large one."""
    rows = output.reshape(len(output), -1)
    if rows.shape[1] <= _KEPT_VALUES:
        return rows
    return rows[:, np.arange(_KEPT_VALUES) * _PRIME % rows.shape[1]]


class Reference:
    """Read from the model's folder. For a folder without one it is computed, which takes seconds."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._arrays: dict[str, Floats] = {}
        if graph.reference:
            with np.load(graph.reference) as stored:
                self._arrays = dict(stored)

    def outputs(self, precision: str, item_shape: Shape) -> list[Floats]:
        """The kept values of each output, for `probes(item_shape)`. FP16 is held to those of FP32."""
        precision = "int8" if precision == "int8" else "fp32"
        size = "x".join(map(str, item_shape))
        keys = [f"{precision}.{size}.{output}" for output in self._graph.outputs]
        if not all(key in self._arrays for key in keys):
            from edgeage.backends.onnx_reference import ReferenceRunner  # onnx is slow to load

            computed = ReferenceRunner(self._graph, precision)(probes(item_shape))
            self._arrays.update(zip(keys, map(kept_values, computed), strict=True))
        if not all(np.isfinite(self._arrays[key]).all() for key in keys):
            raise ModelError(
                f"The {precision} reference outputs of {self._graph.name} hold NaN or infinity for an input of {size}; "
                "expected finite numbers. The fault is in the model, not the GPU. Train or export it again."
            )
        return [self._arrays[key] for key in keys]

    def complete(self, precision: str) -> None:
        """Makes sure of everything that the check of an engine in that precision will ask for."""
        for item_shape in item_shapes(self._graph):
            self.outputs("fp32", item_shape)
            self.outputs(precision, item_shape)

    def write(self, path: Path) -> None:
        for precision in self._graph.precisions:
            self.complete(precision)
        np.savez_compressed(path, **self._arrays)  # type: ignore[arg-type]
