import platform
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper
from torch import nn

from edgeage.backends.choice import choose_backend
from edgeage.backends.onnx_runtime import OnnxRunner
from edgeage.backends.reference import probes
from edgeage.models.manifest import CPU_INT8, Model, bundled_names
from export.folder import Net, Release, write_folder
from export.graphs.int8 import least_error_range
from export.graphs.int8_cpu import built_for_int8
from export.graphs.trace import run, trace
from export.layers import Exposure, PatchStem, Residual, conv, depthwise
from export.trainer import predict

SHAPES = [(1, 3, 32, 32), (4, 3, 32, 32), (8, 3, 32, 32)]


class Classifier(nn.Module):
    def __init__(self, *middle):
        super().__init__()
        block = Residual(nn.Sequential(depthwise(32, 3), conv(32, 32, relu=False)))
        self.trunk = nn.Sequential(PatchStem(), conv(32, 32, 3), *middle, block, nn.AdaptiveAvgPool2d(1))
        self.head = nn.Linear(32, 4)

    def forward(self, pixels):
        return (self.head(self.trunk(pixels).flatten(1)),)


@pytest.fixture(scope="module")
def release():
    torch.manual_seed(0)
    samples = np.random.default_rng(0).permutation(np.concatenate(np.split(probes((3, 32, 256)), 8, 3)))
    net = Classifier()
    torch.optim.swa_utils.update_bn([torch.from_numpy(samples)], net)
    (wanted,) = predict(net.eval(), samples)

    def evaluate(folder, precision):
        (logits,) = choose_backend("cpu", precision).open(Model(folder).graphs["toy"])(samples)
        return {"error": float((logits - wanted).std() / wanted.std(0).mean())}

    toy = Net(net, ["logits"], SHAPES, samples, lambda a, b: 0, 1)
    return Release({"toy": toy}, {"task": "toy"}, evaluate, {CPU_INT8: {"error": 0.05}})


@pytest.fixture(scope="module")
def model(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    write_folder(release, folder)
    return Model(folder)


def test_a_net_built_for_int8_runs_on_integers_from_the_pixels_to_its_head(model):
    model.verify()
    operators = [node.op_type for node in onnx.load(model.graphs["toy"].file(CPU_INT8)).graph.node]
    integers = [*4 * ["QLinearConv"], "QLinearAdd", "QLinearGlobalAveragePool", "DequantizeLinear"]
    assert operators == [*integers, "Flatten", "Gemm"]
    assert 0 < model.manifest["accuracy"][CPU_INT8]["error"] < 0.05


@pytest.mark.parametrize(("precision", "form"), [("auto", CPU_INT8), ("int8", CPU_INT8), ("fp32", "fp32")])
def test_the_form_that_a_cpu_takes(model, precision, form):
    graph = model.graphs["toy"]
    batch = probes((3, 32, 32))
    assert np.array_equal(choose_backend("cpu", precision).open(graph)(batch), OnnxRunner(graph, form)(batch))


def test_a_less_accurate_form_is_left_out_and_a_cpu_takes_fp32(release, tmp_path):
    manifest = write_folder(replace(release, tolerances={"fp16": {"error": 0.005}}), tmp_path)
    Model(tmp_path).verify()
    assert CPU_INT8 not in manifest["accuracy"]
    assert not list(tmp_path.glob(f"*{CPU_INT8}*"))
    assert release.evaluate(tmp_path, "auto") == release.evaluate(tmp_path, "fp32")


def test_hardswish_or_arithmetic_on_the_pixels_is_not_built_for_int8():
    scaled = Classifier()
    scaled.trunk.insert(0, Exposure())
    nets = Classifier(), Classifier(nn.Hardswish()), scaled
    assert [built_for_int8(trace(net, ["logits"], *SHAPES)) for net in nets] == [True, False, False]


def test_a_range_holds_zero_and_clips_a_rare_outlier():
    values = np.append(np.random.default_rng(0).uniform(1, 2, 2_000_000), 10).astype(np.float32)
    low, high = least_error_range(values, 255)
    assert low == 0
    assert 2 <= high < 5


def cpu_graphs(model):
    models = [model, *map(Model, bundled_names())]
    return [graph for each in models for graph in each.graphs.values() if CPU_INT8 in graph.files]


def test_no_pair_of_products_overflows_16_bits(model):
    for graph in cpu_graphs(model):
        stored = onnx.load(graph.file(CPU_INT8)).graph
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in stored.initializer}
        kernels = [constants[node.input[3]] for node in stored.node if node.op_type == "QLinearConv"]
        largest = max(np.abs(kernel.astype(int)).max() for kernel in kernels if kernel.shape[1] > 1)
        assert 2 * 255 * largest < 2**15


RUN_GRAPHS = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
batches = np.load(sys.argv[1])
outputs = [onnxruntime.InferenceSession(path, options).run(None, {"pixels": batch})[0]
           for path, batch in zip(sys.argv[3:], batches.values())]
np.savez(sys.argv[2], *outputs)
"""


def with_unsigned_weights(path):
    """The same arithmetic, on kernels that never saturate."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8:
            shifted = numpy_helper.to_array(tensor).astype(int) + 128
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(shifted, np.uint8), tensor.name))
    return model


def test_avx2_without_vnni_gives_the_same_outputs(model, tmp_path):
    qemu = shutil.which("qemu-x86_64") or shutil.which("qemu-x86_64-static")
    if not qemu or platform.machine() != "x86_64":
        pytest.skip("needs qemu-user on x86-64")
    graphs = cpu_graphs(model)
    glaring = [probes(tuple(np.clip(96, graph.min_shape, graph.max_shape)[1:]))[2:3] for graph in graphs]
    paths = [graph.file(CPU_INT8) for graph in graphs]

    full_range = onnx.load(paths[0])
    for tensor in full_range.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8 and len(tensor.dims) == 4:
            doubled = (2 * numpy_helper.to_array(tensor).astype(int)).clip(-127, 127)
            tensor.CopyFrom(numpy_helper.from_array(doubled.astype(np.int8), tensor.name))
    onnx.save(full_range, tmp_path / "full-range.onnx")
    paths.append(tmp_path / "full-range.onnx")
    glaring.append(glaring[0])
    np.savez(tmp_path / "batches.npz", *glaring)

    files = tmp_path / "batches.npz", tmp_path / "outputs.npz", *paths
    subprocess.run([qemu, "-cpu", "Haswell", sys.executable, "-c", RUN_GRAPHS, *files], check=True, capture_output=True)
    outputs = np.load(tmp_path / "outputs.npz").values()
    *errors, error_at_full_range = (
        np.abs(output - run(with_unsigned_weights(path), batch)[0]).mean() / output.std()
        for output, path, batch in zip(outputs, paths, glaring, strict=True)
    )
    assert max(errors) < 0.002
    assert error_at_full_range > 0.02  # so the emulator does show the fault
