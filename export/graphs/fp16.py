"""The FP16 graph."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from export.graphs.trace import copy


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Every tensor between the uint8 input and the float32 outputs becomes FP16."""
    model = copy(model)
    graph = model.graph
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
    renamed = {output.name: f"{output.name}_fp16" for output in graph.output}
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i == TensorProto.FLOAT:
                attribute.i = TensorProto.FLOAT16
    graph.node.extend(helper.make_node("Cast", [half], [name], to=TensorProto.FLOAT) for name, half in renamed.items())
    del graph.value_info[:]
    return model
