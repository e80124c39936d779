"""The INT8 graph, in the Q/DQ form that TensorRT takes: symmetric, per-channel weights, float biases."""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgeage.arrays import Floats, Pixels
from export.graphs.trace import copy, run

Drift = Callable[[list[Floats], list[Floats]], float]
_LEVELS = 127
_VALUES_KEPT = 200_000


def quantize(
    model: onnx.ModelProto, samples: Pixels, drift: Drift, max_drift: float
) -> tuple[onnx.ModelProto, int, int]:
    """Quantizes as many convolutions as keep `drift` from the FP32 outputs within `max_drift`, least harmful
    first. Returns the graph, how many it quantized, and how many there are."""
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    activations = sample_activations(model, sorted({node.input[0] for node in convolutions}), samples)
    scales = {name: best_scale(values) for name, values in activations.items()}
    reference = run(model, samples)

    def harm(names: list[str], count: int) -> float:
        outputs = run(_with_qdq(model, set(names), scales), samples[:count])
        return drift([output[:count] for output in reference], outputs)

    order = sorted((node.name for node in convolutions), key=lambda name: harm([name], len(samples) // 4 + 1))
    count = len(order)
    while count > 1 and harm(order[:count], len(samples)) > max_drift:
        count -= 1
    return _with_qdq(model, set(order[:count]), scales), count, len(order)


def least_error_range(values: Floats, levels: int) -> tuple[float, float]:
    """The range, cut into that many steps, with the least squared error. It clips rare outliers to resolve the rest,
    and holds zero."""
    full_range = np.array([min(values.min(), 0), max(values.max(), 1e-6)], np.float32)
    ranges = np.geomspace(0.15, 1, 24, dtype=np.float32)[:, None] * full_range
    errors = []
    for low, high in ranges:
        step = (high - low) / levels
        errors.append(np.square(np.rint(values.clip(low, high) / step) * step - values).mean())
    low, high = ranges[np.argmin(errors)]
    return float(low), float(high)


def best_scale(values: Floats) -> float:
    """The step of a symmetric range."""
    _, high = least_error_range(np.abs(values), _LEVELS)
    return high / _LEVELS


def sample_activations(model: onnx.ModelProto, names: list[str], samples: Pixels) -> dict[str, Floats]:
    """A random share of the values that each named tensor takes."""
    exposed = copy(model)
    del exposed.graph.output[:]
    exposed.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
    rng = np.random.default_rng(0)
    parts = np.array_split(samples, len(samples) // 64 + 1)
    kept = [[rng.choice(output.ravel(), _VALUES_KEPT // len(parts)) for output in run(exposed, part)] for part in parts]
    return {name: np.concatenate(values) for name, values in zip(names, zip(*kept, strict=True), strict=True)}


def _with_qdq(model: onnx.ModelProto, chosen: set[str], scales: dict[str, float]) -> onnx.ModelProto:
    model = copy(model)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes: list[onnx.NodeProto] = []
    quantized: dict[str, str] = {}

    def round_trip(name: str, scale: Floats) -> str:
        if name not in quantized:
            constants = [f"{name}_scale", f"{name}_zero"]
            graph.initializer.append(numpy_helper.from_array(scale, constants[0]))
            graph.initializer.append(numpy_helper.from_array(np.zeros(scale.shape, np.int8), constants[1]))
            quantized[name] = f"{name}_dq"
            nodes.append(helper.make_node("QuantizeLinear", [name, *constants], [f"{name}_q"], axis=0))
            nodes.append(helper.make_node("DequantizeLinear", [f"{name}_q", *constants], [f"{name}_dq"], axis=0))
        return quantized[name]

    for node in graph.node:
        if node.name in chosen:
            kernel = np.abs(numpy_helper.to_array(weights[node.input[1]]))
            node.input[0] = round_trip(node.input[0], np.array(scales[node.input[0]], np.float32))
            node.input[1] = round_trip(node.input[1], kernel.reshape(len(kernel), -1).max(1).clip(min=1e-6) / _LEVELS)
        elif node.op_type == "Add":  # a skip connection that is INT8 too lets TensorRT fuse the whole block
            node.input[:] = [quantized.get(name, name) for name in node.input]
        nodes.append(node)
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer),
        opset_imports=model.opset_import,
        ir_version=model.ir_version,
    )
