"""Writes a model folder, or refuses to when a graph is out of tolerance."""

import json
import logging
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from torch import nn

from edgeage.arrays import Pixels
from edgeage.backends.reference import Reference, item_shapes, probes
from edgeage.errors import EdgeAgeError
from edgeage.models.manifest import CPU_INT8, FORMAT, MANIFEST, PRECISIONS, Graph, Model, Shape, checksum, read_graph
from export.graphs.fp16 import rounding_like_a_gpu, to_fp16, with_fp16_rounding
from export.graphs.int8 import Drift, quantize
from export.graphs.int8_cpu import built_for_int8, quantize_for_cpu
from export.graphs.store import store
from export.graphs.trace import INPUT, run, trace
from export.trainer import predict

log = logging.getLogger(__name__)
MAX_PARITY_ERROR = 0.02  # of each output's spread over the samples; FP16 storage costs far less


class ExportError(EdgeAgeError):
    """A model folder was not written."""


@dataclass(frozen=True)
class Net:
    """A net with one uint8 input and a tuple of outputs."""

    module: nn.Module
    outputs: list[str]
    shapes: list[Shape]  # of its input: TensorRT's min, opt and max shape
    samples: Pixels  # real inputs from the training split, for calibration and parity
    drift: Drift  # how far a graph's outputs are from the FP32 graph's, in terms that matter to the task
    max_int8_drift: float
    stride: int = 1  # the input's height and width are multiples of it


@dataclass(frozen=True)
class Release:
    """A net that is built for INT8 also gets a graph for CPUs, if the figures then keep to the tolerances of
    `CPU_INT8`, or without those to FP16's."""

    nets: dict[str, Net]
    manifest: dict[str, Any]  # the task's own entries
    evaluate: Callable[[Path, str], dict[str, float]]  # a folder's figures on val, in one precision
    tolerances: dict[str, dict[str, float]]  # by precision and figure: how far it may be from FP32's
    files: dict[str, bytes] = field(default_factory=dict)  # beside the graphs
    borrowed: dict[str, Model] = field(default_factory=dict)  # nets that are copied from another folder, by name


def write_folder(release: Release, destination: Path) -> dict[str, Any]:
    """Returns the manifest. Only a model folder or an empty one is replaced, and only once all checks pass."""
    destination = destination.resolve()
    old_files = _replaceable_files(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        folder = Path(scratch)
        traced = {name: trace(net.module, net.outputs, *net.shapes) for name, net in release.nets.items()}
        graphs = {name: _write_net(name, net, traced[name], folder) for name, net in release.nets.items()}
        graphs |= {name: _copy_net(name, source, folder) for name, source in release.borrowed.items()}
        for name, content in release.files.items():
            (folder / name).write_bytes(content)
        _write_manifest(release, destination.name, graphs, folder)

        with rounding_like_a_gpu(folder) as twin:
            figures = {precision: release.evaluate(twin, precision) for precision in PRECISIONS}
        for precision in PRECISIONS:
            if fault := _out_of_tolerance(figures[precision], figures["fp32"], release.tolerances.get(precision, {})):
                raise ExportError(f"{precision} has {fault}. Nothing was written.")

        for name, fp32 in traced.items():
            if built_for_int8(fp32):
                figures |= _add_cpu_graph(name, fp32, release, graphs, figures["fp32"], folder)

        manifest = _write_manifest(release, destination.name, graphs, folder)
        rounded = {name: {key: round(value, 4) for key, value in row.items()} for name, row in figures.items()}
        manifest["accuracy"] = {"split": "val", **rounded}
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=1, allow_nan=False) + "\n")

        for path in old_files:
            path.unlink(missing_ok=True)
        destination.mkdir(exist_ok=True)
        for path in folder.iterdir():
            shutil.move(path, destination / path.name)
    return manifest


def _replaceable_files(destination: Path) -> list[Path]:
    if not destination.exists() or (destination.is_dir() and not any(destination.iterdir())):
        return []
    try:
        listed = json.loads((destination / MANIFEST).read_bytes())["checksums"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ExportError(f"{destination} holds other files; expected a new, empty or model folder.") from error
    return [path for path in destination.iterdir() if path.name in listed]


def _write_manifest(release: Release, name: str, graphs: dict[str, Any], folder: Path) -> dict[str, Any]:
    checksums = {path.name: checksum(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST}
    manifest = {"format": FORMAT, "name": name, **release.manifest, "graphs": graphs, "checksums": checksums}
    (folder / MANIFEST).write_text(json.dumps(manifest))
    return manifest


def _out_of_tolerance(figures: dict[str, float], in_fp32: dict[str, float], tolerances: dict[str, float]) -> str | None:
    for name, tolerance in tolerances.items():
        if not abs(figures[name] - in_fp32[name]) <= tolerance:
            return f"{name} {figures[name]:.4f} against {in_fp32[name]:.4f} in fp32; expected them within {tolerance}"
    return None


def _add_cpu_graph(
    name: str, fp32: onnx.ModelProto, release: Release, graphs: dict[str, Any], in_fp32: dict[str, float], folder: Path
) -> dict[str, dict[str, float]]:
    """Enters it in `graphs` if it is as accurate, and then returns the folder's figures with it."""
    path = folder / f"{name}.{CPU_INT8}.onnx"
    path.write_bytes(quantize_for_cpu(fp32, release.nets[name].samples).SerializeToString())
    graphs[name]["files"][CPU_INT8] = path.name
    _write_manifest(release, name, graphs, folder)
    figures = release.evaluate(folder, "auto")
    tolerances = release.tolerances.get(CPU_INT8) or release.tolerances["fp16"]
    if fault := _out_of_tolerance(figures, in_fp32, tolerances):
        log.warning("A CPU will run %s in FP32, because %s has %s.", name, CPU_INT8, fault)
        del graphs[name]["files"][CPU_INT8]
        path.unlink()
        return {}
    return {CPU_INT8: figures}


def _copy_net(name: str, source: Model, folder: Path) -> dict[str, Any]:
    source.verify()
    for path in source.folder.glob(f"{name}.*"):
        shutil.copyfile(path, folder / path.name)
    entry: dict[str, Any] = source.manifest["graphs"][name]
    return entry


def _write_net(name: str, net: Net, fp32: onnx.ModelProto, folder: Path) -> dict[str, Any]:
    samples = net.samples[:64]
    expected = predict(net.module, samples)
    graphs = {"fp32": fp32, "fp16": to_fp16(fp32)}
    for precision, graph in graphs.items():
        for output, wanted, got in zip(net.outputs, expected, run(graph, samples), strict=True):
            error = np.sqrt(np.square(got - wanted).mean() / wanted.var(0).mean())
            if not error <= MAX_PARITY_ERROR:
                raise ExportError(
                    f"The {precision} graph of {name} differs from torch by {error:.1%} in {output}; expected at "
                    f"most {MAX_PARITY_ERROR:.0%}. Nothing was written."
                )
    graphs["int8"], quantized, convolutions = quantize(fp32, net.samples, net.drift, net.max_int8_drift)
    log.info("%s: %d of %d convolutions are INT8", name, quantized, convolutions)
    entry = {
        "files": store(name, graphs, folder),
        "input": INPUT,
        "outputs": net.outputs,
        **dict(zip(("smallest", "usual", "largest"), net.shapes, strict=True)),
        **({"grain": net.stride} if net.stride > 1 else {}),
        "int8_convolutions": [quantized, convolutions],
    }
    stored = read_graph(name, entry, folder)
    reference_file = f"{name}.reference.npz"
    Reference(stored).write(folder / reference_file)
    _refuse_fp16_overflow(stored, fp32)
    return {**entry, "reference": reference_file}


def _refuse_fp16_overflow(graph: Graph, fp32: onnx.ModelProto) -> None:
    """The val data may never reach the largest shape, or the harshest light."""
    rounding = with_fp16_rounding(fp32)
    for item_shape in item_shapes(graph):
        if not all(np.isfinite(output).all() for output in run(rounding, probes(item_shape))):
            raise ExportError(f"{graph.name} overflows in FP16 on an input of shape {item_shape}. Nothing was written.")
