"""The INT8 graph for CPUs: ONNX Runtime's integer operators, on uint8 activations from the pixels on."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from edgeage.arrays import Floats, Pixels
from export.graphs.int8 import least_error_range, sample_activations
from export.graphs.trace import INPUT, copy

_OPERATORS = ["Conv", "Relu", "Add", "Concat", "Resize", "MaxPool", "GlobalAveragePool"]
_LEVELS = 255


def built_for_int8(model: onnx.ModelProto) -> bool:
    """Whether the pixels go straight into a convolution, and no gate or HardSwish would break the run of integers."""
    nodes = model.graph.node
    casts = _readers(model, INPUT)
    if [node.op_type for node in casts] != ["Cast"]:
        return False
    first_layers = {node.op_type for node in _readers(model, casts[0].output[0])}
    return first_layers == {"Conv"} and not any(node.op_type in ("HardSwish", "HardSigmoid") for node in nodes)


def quantize_for_cpu(model: onnx.ModelProto, samples: Pixels) -> onnx.ModelProto:
    """For a net that is `built_for_int8`. Its output layers stay in float.

    Dense kernels get 7 bits: AVX2 without VNNI adds pairs of products in 16 bits, which 8-bit weights overflow.
    """
    # It loads ONNX Runtime, which has to come after edgeage has switched its telemetry off.
    from onnxruntime import quantization

    integer_nodes = _before_output_layers(model)
    overrides = {**_activation_steps(model, integer_nodes, samples), **_full_range_kernels(model, integer_nodes)}
    model, pixels = _with_float_input(model)
    overrides[pixels] = _step(1, 0)
    quantization.quant_utils.add_pre_process_metadata(model)  # tracing has already folded the batch norms

    class OneSample(quantization.CalibrationDataReader):  # type: ignore[misc]
        """The quantizer insists on calibrating, though every range is given."""

        feeds: Iterator[dict[str, Floats]] = iter([{pixels: samples[:1].astype(np.float32)}])

        def get_next(self) -> dict[str, Floats] | None:
            return next(self.feeds, None)

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "quantized.onnx"
        quantization.quantize_static(
            model,
            path,
            OneSample(),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=_OPERATORS,
            nodes_to_quantize=[node.name for node in integer_nodes],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={"TensorQuantOverrides": overrides},
        )
        return _with_uint8_input(onnx.load(path))


def _readers(model: onnx.ModelProto, tensor: str) -> list[onnx.NodeProto]:
    return [node for node in model.graph.node if tensor in node.input]


def _before_output_layers(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """The nodes whose results a later layer with weights reads. Outputs mix scales too much to share 256 levels."""
    needed: set[str] = set()
    nodes = []
    for node in reversed(model.graph.node):
        feeds_a_layer = not needed.isdisjoint(node.output)
        if feeds_a_layer or node.op_type in ("Conv", "Gemm", "MatMul"):
            needed.update(node.input)
        if feeds_a_layer and node.op_type in _OPERATORS:
            nodes.append(node)
    return nodes


def _step(scale: float, zero_point: int) -> list[dict[str, Any]]:
    return [{"scale": np.array(scale, np.float32), "zero_point": np.array(zero_point, np.uint8)}]


def _activation_steps(model: onnx.ModelProto, nodes: list[onnx.NodeProto], samples: Pixels) -> dict[str, Any]:
    # A ReLU is done by the range of the layer before it, which then starts at zero.
    measured_at = {node.output[0]: node.output[0] for node in nodes}
    for node in nodes:
        if node.op_type == "Relu" and len(_readers(model, node.input[0])) == 1:
            measured_at[node.input[0]] = node.output[0]
    ranges = {
        name: least_error_range(values, _LEVELS)
        for name, values in sample_activations(model, sorted(set(measured_at.values())), samples).items()
    }
    steps = {}
    for name, source in measured_at.items():
        low, high = ranges[source]
        scale = (high - low) / _LEVELS
        steps[name] = _step(scale, round(-low / scale))
    return steps


def _full_range_kernels(model: onnx.ModelProto, nodes: list[onnx.NodeProto]) -> dict[str, Any]:
    """Depthwise convolutions widen their operands first, so their weights keep all 8 bits."""
    shapes = {tensor.name: tensor.dims for tensor in model.graph.initializer}
    overrides = {}
    for node in (node for node in nodes if node.op_type == "Conv"):
        kernel = node.input[1]
        filters, inputs_per_filter, *_ = shapes[kernel]
        if inputs_per_filter == 1 and 1 < filters == helper.get_node_attr_value(node, "group"):
            overrides[kernel] = [{"axis": 0, "reduce_range": False}]
    return overrides


def _with_float_input(model: onnx.ModelProto) -> tuple[onnx.ModelProto, str]:
    """The quantizer takes only float inputs. Also returns that input's name."""
    model = copy(model)
    (cast,) = _readers(model, INPUT)
    model.graph.input[0].name = cast.output[0]
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.FLOAT
    model.graph.node.remove(cast)
    return model, model.graph.input[0].name


def _with_uint8_input(model: onnx.ModelProto) -> onnx.ModelProto:
    """Pixels are their own quantized form, at a scale of 1."""
    (quantize,) = _readers(model, model.graph.input[0].name)
    for node in _readers(model, quantize.output[0]):
        node.input[0] = INPUT
    model.graph.input[0].name = INPUT
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.UINT8
    model.graph.node.remove(quantize)
    del model.graph.value_info[:]
    return model
