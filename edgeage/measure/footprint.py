"""Cold start and peak memory, which only a fresh process can show."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

from edgeage.backends.gpu.probe import free_gpu_memory
from edgeage.errors import DeviceError
from edgeage.estimator import Estimator


def peak_host_megabytes() -> float:
    # getrusage would report the parent's peak, which survives exec.
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return round(int(kilobytes) / 1024, 1)


def footprint(photo: Path, face: Path, device: str, precision: str) -> dict[str, float | None]:
    """Runs this module in a new process, and returns its figures."""
    command = [sys.executable, "-m", __name__, str(time.monotonic()), str(photo), str(face), device, precision]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    if child.returncode:
        raise DeviceError(f"A fresh process could not estimate: {child.stderr.strip()[-300:]}")
    figures: dict[str, float | None] = json.loads(child.stdout.splitlines()[-1])
    return figures


def _measure_this_process(launched: str, photo: str, face: str, device: str, precision: str) -> None:
    free_before = free_gpu_memory() if device != "cpu" else None
    estimator = Estimator(face, device=device, precision=precision)
    estimator.estimate(photo)
    cold_start = time.monotonic() - float(launched)
    for _ in range(10):
        estimator.estimate(photo)
    # GPU buffers are kept once allocated, so the present use is the peak.
    gpu = None if free_before is None else round((free_before - free_gpu_memory()) / 2**20, 1)
    print(json.dumps({"cold_start_s": round(cold_start, 3), "peak_host_mb": peak_host_megabytes(), "peak_gpu_mb": gpu}))


if __name__ == "__main__":
    _measure_this_process(*sys.argv[1:])
