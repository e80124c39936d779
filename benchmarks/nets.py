"""Each net's time against its floor: its multiply-adds at the CPU's peak rate in FP32, which INT8 can beat."""

from collections.abc import Iterator
from functools import partial
from math import prod

import numpy as np
import onnx

from benchmarks.timing import best_seconds
from edgeage.backends.choice import choose_backend
from edgeage.backends.onnx_runtime import open_session
from edgeage.models.manifest import CPU_INT8, Graph, Model, bundled_names

_MATRIX_SIZE = 512


def net_rows() -> Iterator[list[str]]:
    peak_rate = _peak_rate()
    backend = choose_backend("cpu", "auto")
    floor_heading = f"Floor, at {peak_rate / 1e9:.0f} billion a second"
    yield ["Net", "Input", "Million multiply-adds", floor_heading, "Time", "Over the floor"]
    for name in bundled_names():
        for graph in Model(name).graphs.values():
            batch = np.random.default_rng(0).integers(256, size=graph.opt_shape, dtype=np.uint8)
            operations = multiply_adds(graph)
            floor = operations / peak_rate
            seconds = best_seconds(partial(backend.open(graph), batch))
            yield [
                f"{graph.name}, in INT8" if CPU_INT8 in graph.files else graph.name,
                "x".join(map(str, graph.opt_shape)),
                f"{operations / 1e6:.1f}",
                f"{1000 * floor:.2f} ms",
                f"{1000 * seconds:.2f} ms",
                f"{seconds / floor:.1f}x",
            ]


def multiply_adds(graph: Graph) -> int:
    """Counts those of the convolutions and matrix products, at the graph's `opt_shape`."""
    model = onnx.load(graph.file("fp32"))
    for axis, length in zip(model.graph.input[0].type.tensor_type.shape.dim, graph.opt_shape, strict=True):
        axis.dim_value = length
    # The stored shapes are symbolic, and would keep inference from giving numbers.
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    values = (*inferred.value_info, *inferred.output)
    shapes = {value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim] for value in values}
    shapes |= {tensor.name: list(tensor.dims) for tensor in inferred.initializer}

    total = 0
    for node in inferred.node:
        if node.op_type not in ("Conv", "Gemm", "MatMul"):
            continue
        activations, weights, *_ = node.input
        per_output = prod(shapes[weights][1:]) if node.op_type == "Conv" else shapes[activations][-1]
        total += prod(shapes[node.output[0]]) * per_output
    return total


def _peak_rate() -> float:
    """Multiply-adds a second in one large matrix product."""
    matrix = np.ones((_MATRIX_SIZE, _MATRIX_SIZE), np.float32)
    graph = onnx.helper.make_graph(
        nodes=[onnx.helper.make_node("MatMul", ["a", "b"], ["c"])],
        name="peak",
        inputs=[onnx.helper.make_tensor_value_info("a", onnx.TensorProto.FLOAT, matrix.shape)],
        outputs=[onnx.helper.make_tensor_value_info("c", onnx.TensorProto.FLOAT, matrix.shape)],
        initializer=[onnx.numpy_helper.from_array(matrix, "b")],
    )
    model = onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
    session = open_session(model.SerializeToString())
    return _MATRIX_SIZE**3 / best_seconds(partial(session.run, None, {"a": matrix}))
