"""From a graph to a checked runner, through the cache."""

import logging
import platform

from edgeage.backends.gpu.probe import open_cuda
from edgeage.backends.runner import Runner
from edgeage.backends.trt.builder import WORKSPACE_BYTES, build_engine
from edgeage.backends.trt.cache import Entry, building
from edgeage.backends.trt.library import open_library
from edgeage.backends.trt.runner import load_runner
from edgeage.models.manifest import Graph

log = logging.getLogger(__name__)
_RECIPE = 1  # raise it when the builder's settings change


def open_engine(graph: Graph, precision: str) -> Runner:
    cuda, library = open_cuda(), open_library()
    host = (library.name, cuda.gpu, platform.system(), platform.machine())
    source = (graph.digest, graph.file(precision).name, graph.smallest, graph.usual, graph.largest)
    entry = Entry("engine", (host, source, precision, WORKSPACE_BYTES, _RECIPE))

    def cached() -> Runner | None:
        serialized = entry.read()
        return load_runner(library, cuda, graph, serialized) if serialized else None

    if runner := cached():
        return runner
    with building():
        if runner := cached():  # another process built it meanwhile
            return runner
        from edgeage.backends.trt.check import check_engine  # loads ONNX Runtime

        log.warning("Building the %s engine for %s. This happens once, and can take minutes.", precision, graph.name)
        timings = Entry("timings", host)
        with cuda:
            serialized, timed = build_engine(library, graph, precision, timings.read() or b"")
        timings.write(timed)
        runner = load_runner(library, cuda, graph, serialized)
        if runner is None:
            raise library.failure(f"cannot load the engine that it built for {graph.name}")
        check_engine(runner, precision)
        entry.write(serialized)
    # The checked runner has spent its CUDA graphs on the probes' shapes.
    return load_runner(library, cuda, graph, serialized) or runner
