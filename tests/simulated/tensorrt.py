"""TensorRT's API over ONNX Runtime and the simulated driver. test_simulation.py checks it against the real one."""

import ctypes
import enum
import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from edgeage.backends.onnx_runtime import open_session

__version__ = os.environ.get("SIMULATED_TENSORRT", "11.0.0")
_WEAK = __version__.startswith("10.3")

ComputeCapability = enum.Enum("ComputeCapability", "CURRENT SM86")
MemoryPoolType = enum.Enum("MemoryPoolType", "WORKSPACE")
ExecutionContextAllocationStrategy = enum.Enum("ExecutionContextAllocationStrategy", "USER_MANAGED")
NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": int(_WEAK)})
BuilderFlag = enum.Enum("BuilderFlag", "FP16 INT8" if _WEAK else "REQUIRE_USER_ALLOCATION")
if __version__.startswith("1."):
    __name__ = "tensorrt_rtx"


def _driver():
    return ctypes.CDLL("libcuda.so.1")


class ILogger:
    Severity = enum.IntEnum("Severity", {"ERROR": 1, "WARNING": 2})


class IProgressMonitor:
    pass


class ITimingCache:
    def __init__(self, content):
        self._content = content

    def serialize(self):
        return self._content + b"timed"


class IOptimizationProfile:
    def set_shape(self, input, min, opt, max):
        self._range = min, max


class IBuilderConfig:
    progress_monitor = None
    _flags = ()

    def set_memory_pool_limit(self, pool, pool_size):
        self._workspace = pool_size

    def set_flag(self, flag):
        self._flags += (flag.name,)

    def set_compute_capability(self, compute_capability, index):
        return True

    def add_optimization_profile(self, profile):
        self._range = profile._range

    def create_timing_cache(self, serialized_timing_cache):
        return ITimingCache(serialized_timing_cache)

    def set_timing_cache(self, cache, ignore_mismatch):
        return True


class INetworkDefinition:
    def get_input(self, index):
        return SimpleNamespace(name=open_session(Path(self._path)).get_inputs()[index].name)


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse_from_file(self, model):
        self._network._path = model
        return True


class Builder:
    def __init__(self, logger):
        pass

    def create_network(self, flags):
        assert flags == (0 if _WEAK else 1), "10.3 needs weak typing, and later versions strong"
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network, config):
        precision = Path(network._path).suffixes[-2][1:].upper()
        assert not _WEAK or precision in (*config._flags, "FP32"), "weak typing needs the precision's flag"
        assert config._workspace <= 1 << 30
        config.progress_monitor.phase_start("build", None, 1)
        time.sleep(float(os.environ.get("SIMULATED_BUILD_SECONDS", 0)))
        config.progress_monitor.step_complete("build", 0)
        config.progress_monitor.phase_finish("build")
        return json.dumps([network._path, *config._range]).encode()


class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, serialized_engine):
        return ICudaEngine(*json.loads(serialized_engine)) if serialized_engine.startswith(b"[") else None


class ICudaEngine:
    device_memory_size_v2 = 1 << 20

    def __init__(self, path, smallest, largest):
        self._session, self._smallest, self._largest = open_session(Path(path)), smallest, largest
        self._names = [tensor.name for tensor in (*self._session.get_inputs(), *self._session.get_outputs())]

    def create_runtime_config(self):
        return IRuntimeConfig()

    def create_execution_context(self, strategy):
        if isinstance(strategy, IRuntimeConfig):
            strategy._cache._content = strategy._cache._content or b"compiled in %d" % time.time_ns()
            strategy = strategy._strategy
        assert strategy == ExecutionContextAllocationStrategy.USER_MANAGED
        return IExecutionContext(self)


class IRuntimeCache:
    _content = b""

    def serialize(self):
        return self._content

    def deserialize(self, blob):
        self._content = blob
        return True


class IRuntimeConfig:
    def set_execution_context_allocation_strategy(self, strategy):
        self._strategy = strategy

    def create_runtime_cache(self):
        return IRuntimeCache()

    def set_runtime_cache(self, cache):
        self._cache = cache
        return True


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._addresses, self._shapes, self._scratch = engine, {}, {}, 0
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: self._execute())

    def set_device_memory(self, memory, size):
        self._scratch = _driver().simulatedHolds(ctypes.c_void_p(memory), ctypes.c_size_t(size))

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return True

    def set_input_shape(self, name, shape):
        if (np.array(shape) != np.clip(shape, self._engine._smallest, self._engine._largest)).any():
            return False
        outputs = self._engine._session.run(None, {name: np.zeros(shape, np.uint8)})
        self._shapes = dict(zip(self._engine._names, [shape, *(output.shape for output in outputs)], strict=True))
        return True

    def get_tensor_shape(self, name):
        return self._shapes[name]

    def execute_async_v3(self, stream_handle):
        return (
            bool(self._scratch)
            and _driver().cuLaunchHostFunc(ctypes.c_void_p(stream_handle), self._callback, None) == 0
        )

    def _tensor(self, name, dtype):
        size = int(np.prod(self._shapes[name])) * np.dtype(dtype).itemsize
        assert _driver().simulatedHolds(ctypes.c_void_p(self._addresses[name]), ctypes.c_size_t(size))
        return np.ndarray(self._shapes[name], dtype, (ctypes.c_uint8 * size).from_address(self._addresses[name]))

    def _execute(self):
        first, *others = self._engine._names
        for name, output in zip(
            others, self._engine._session.run(None, {first: self._tensor(first, np.uint8)}), strict=True
        ):
            self._tensor(name, np.float32)[...] = output
