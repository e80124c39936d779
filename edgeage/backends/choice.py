"""Picks the device and precision, and opens graphs on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from edgeage.backends.gpu.probe import driver_version, is_jetson, open_cuda
from edgeage.backends.runner import Runner
from edgeage.errors import DeviceError, EdgeAgeError, InputError
from edgeage.models.manifest import DETECTOR, PRECISIONS, Graph, Model


@dataclass(frozen=True)
class Backend:
    device: str
    precision: str
    reason: str

    def open(self, graph: Graph) -> Runner:
        # Imported on use: a warm TensorRT start never loads ONNX Runtime, nor a CPU start the GPU side.
        if self.device == "tensorrt":
            from edgeage.backends.trt.engines import open_engine

            return open_engine(graph, self.precision)
        from edgeage.backends.onnx_runtime import OnnxRunner

        return OnnxRunner(graph, self.precision, cuda=self.device == "cuda")


def _tensorrt() -> str:
    driver_version()
    from edgeage.backends.trt.library import open_library

    library, cuda = open_library(), open_cuda()
    with cuda:
        library.check_gpu(cuda.gpu)
    return f"{library.name} on {cuda.gpu.name}, through {cuda.binding}"


def _cuda() -> str:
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


# Best first. Each describes the device, or raises an error that says what is missing.
DEVICES: dict[str, Callable[[], str]] = {"tensorrt": _tensorrt, "cuda": _cuda, "cpu": lambda: "ONNX Runtime on the CPU"}


def choose_backend(device: str, precision: str) -> Backend:
    for name, value, known in (("device", device, DEVICES), ("precision", precision, PRECISIONS)):
        if value not in ("auto", *known):
            raise InputError(f"{name} is {value!r}; expected one of: auto, {', '.join(known)}.")
    passed_over: dict[str, list[str]] = {}
    for candidate in DEVICES if device == "auto" else [device]:
        try:
            description = DEVICES[candidate]()
            break
        except EdgeAgeError as error:
            if device != "auto":
                raise DeviceError(f'device="{device}" is not available. {error}') from error
            passed_over.setdefault(str(error), []).append(candidate)
    reason = " ".join([f"{description}.", *(f"Not {' or '.join(names)}: {why}" for why, names in passed_over.items())])
    if precision == "auto":
        precision = "fp32" if candidate == "cpu" else "fp16"
    return Backend(candidate, precision, reason)
