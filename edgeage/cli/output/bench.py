"""The figures of `edgeage bench` as a table."""

from collections.abc import Iterator
from typing import Any

from edgeage.backends.choice import in_precision


def bench_table(figures: dict[str, Any]) -> Iterator[str]:
    image = figures["image"]
    yield (
        f"{in_precision(figures['model'], figures['precision'])} on {figures['device']}; "
        f"a {image['width']}x{image['height']} photo, faces: {image['faces']}"
    )
    yield f"\n{'stage':<16}{'p50 ms':>9}{'p99 ms':>9}"
    for stage, times in figures["latency_ms"].items():
        yield f"{stage:<16}{times['p50']:>9.2f}{times['p99']:>9.2f}"
    yield f"\n{'age batch':<16}{'faces/s':>9}"
    for size, rate in figures["faces_per_second"].items():
        yield f"{size:<16}{rate:>9.0f}"
    yield ""
    for label, key, template in (
        ("cold start", "cold_start_s", "{:.2f} s"),
        ("peak host memory", "peak_host_mb", "{:.0f} MB"),
        ("peak GPU memory", "peak_gpu_mb", "{:.0f} MB"),
        ("power mode", "power_mode", "{}"),
        ("power", "watts", "{0[mean]:.1f} W, peak {0[peak]:.1f} W"),
    ):
        if figures[key] is not None:
            yield f"{label:<18}{template.format(figures[key])}"
