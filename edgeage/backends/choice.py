"""Picks the device and precision, and opens graphs on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from edgeage.backends.gpu.probe import driver_version, is_jetson, open_cuda
from edgeage.backends.offline_cores import refuse_offline_cores
from edgeage.backends.runner import Runner
from edgeage.errors import DeviceError, EdgeAgeError, InputError
from edgeage.models.manifest import CPU_INT8, DETECTOR, PRECISIONS, Graph, Model


@dataclass(frozen=True)
class Backend:
    device: str
    precision: str  # "auto" where each graph gets its own
    reason: str

    def open(self, graph: Graph) -> Runner:
        return DEVICES[self.device].open(graph, self.precision)


class Device(NamedTuple):
    describe: Callable[[], str]  # or raises an error that says what is missing
    open: Callable[[Graph, str], Runner]  # a graph, in a precision
    auto_precision: str


# Each back end is imported on use: TensorRT never loads ONNX Runtime, nor a CPU the GPU side.


def _open_engine(graph: Graph, precision: str) -> Runner:
    from edgeage.backends.trt.engines import open_engine

    return open_engine(graph, precision)


def _open_session(graph: Graph, precision: str, *, cuda: bool) -> Runner:
    from edgeage.backends.onnx_runtime import OnnxRunner

    return OnnxRunner(graph, precision, cuda)


def in_precision(subject: str, precision: str) -> str:
    """For messages."""
    return f"{subject} in each net's fastest precision" if precision == "auto" else f"{subject} in {precision}"


def _open_on_cpu(graph: Graph, precision: str) -> Runner:
    if precision in ("auto", "int8") and CPU_INT8 in graph.files:
        precision = CPU_INT8
    elif precision == "auto":
        precision = "fp32"
    return _open_session(graph, precision, cuda=False)


def _describe_tensorrt() -> str:
    driver_version()
    from edgeage.backends.trt.library import open_library

    library = open_library()
    cuda = open_cuda()
    with cuda:
        library.check_gpu(cuda.gpu)
    return f"{library.name} on {cuda.gpu.name}, through {cuda.binding}"


def _describe_cuda() -> str:
    driver_version()
    return _cuda_provider()


@cache
def _cuda_provider() -> str:
    from edgeage.backends import onnx_runtime

    if not onnx_runtime.has_cuda_provider():
        remedy = (
            'PyPI has none for Jetson: use device="tensorrt"'
            if is_jetson()
            else "Run `pip uninstall onnxruntime`, then `pip install 'onnxruntime-gpu[cuda,cudnn]'`"
        )
        raise DeviceError(f"This ONNX Runtime is not a CUDA build. {remedy}.")
    # A CUDA build lists its provider even when the libraries behind it are missing.
    onnx_runtime.OnnxRunner(Model(DETECTOR).graphs["proposer"], "fp32", cuda=True)
    return f"ONNX Runtime {onnx_runtime.version()} with CUDA"


def _describe_cpu() -> str:
    refuse_offline_cores()
    return "ONNX Runtime on the CPU"


DEVICES = {  # best first
    "tensorrt": Device(_describe_tensorrt, _open_engine, "fp16"),
    "cuda": Device(_describe_cuda, partial(_open_session, cuda=True), "fp16"),
    "cpu": Device(_describe_cpu, _open_on_cpu, "auto"),
}


def choose_backend(device: str, precision: str) -> Backend:
    for setting, value, known in (("device", device, DEVICES), ("precision", precision, PRECISIONS)):
        if value not in ("auto", *known):
            raise InputError(f"{setting} is {value!r}; expected one of: auto, {', '.join(known)}.")
    passed_over: dict[str, list[str]] = {}  # devices, by what is missing
    for name in DEVICES if device == "auto" else [device]:
        try:
            description = DEVICES[name].describe()
        except EdgeAgeError as error:
            if device != "auto":
                raise DeviceError(f'device="{device}" is not available. {error}') from error
            passed_over.setdefault(str(error), []).append(name)
        else:
            reason = " ".join([f"{description}.", *_refusals(passed_over)])
            return Backend(name, DEVICES[name].auto_precision if precision == "auto" else precision, reason)
    raise DeviceError(" ".join(["No device is available.", *_refusals(passed_over)]))


def _refusals(passed_over: dict[str, list[str]]) -> list[str]:
    return [f"Not {' or '.join(names)}: {why}" for why, names in passed_over.items()]
