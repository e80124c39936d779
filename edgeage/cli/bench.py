"""edgeage bench."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from edgeage.backends.choice import choose_backend
from edgeage.cli.common import model_options, sample_portrait
from edgeage.models.manifest import DETECTOR, Model


@click.command()
@click.argument("photo", required=False, type=click.Path(path_type=Path))
@click.option("--calls", type=click.IntRange(1), default=500, show_default=True, help="Timed calls per stage.")
@click.option("--json", "as_json", is_flag=True, help="One JSON line.")
@model_options
def bench(photo: Path | None, calls: int, as_json: bool, face: str, device: str, precision: str) -> None:
    """Measure latency, throughput, cold start and memory on PHOTO, or on a sample portrait."""
    from edgeage.measure.footprint import footprint
    from edgeage.measure.latency import Stages
    from edgeage.measure.power import power_mode, sampling_watts

    photo = photo or sample_portrait()
    backend, model = choose_backend(device, precision), Model(face, "face-age")
    for used in (model, Model(DETECTOR)):
        used.verify()
    stages = Stages(backend, model, photo)
    with sampling_watts() as watts:
        latency, throughput = stages.latency(calls), stages.faces_per_second(calls)
    figures = {
        "model": model.name,
        "device": backend.device,
        "precision": backend.precision,
        "reason": backend.reason,
        "image": {"width": stages.width, "height": stages.height, "faces": stages.faces},
        "latency_ms": latency,
        "faces_per_second": throughput,
        **footprint(photo, model.folder, backend.device, backend.precision),
        "power_mode": power_mode(),
        "watts": {"mean": round(fmean(watts), 2), "peak": max(watts)} if watts else None,
    }
    click.echo(json.dumps(figures) if as_json else "\n".join(_table(figures)))


def _table(figures: dict[str, Any]) -> Iterator[str]:
    yield "{model} in {precision} on {device}; a {image[width]}x{image[height]} photo, faces: {image[faces]}".format(
        **figures
    )
    yield f"\n{'stage':<16}{'p50 ms':>9}{'p99 ms':>9}"
    for stage, times in figures["latency_ms"].items():
        yield f"{stage:<16}{times['p50']:>9.2f}{times['p99']:>9.2f}"
    yield f"\n{'age batch':<16}{'faces/s':>9}"
    for size, rate in figures["faces_per_second"].items():
        yield f"{size:<16}{rate:>9.0f}"
    yield ""
    for label, key, form in (
        ("cold start", "cold_start_s", "{:.2f} s"),
        ("peak host memory", "peak_host_mb", "{:.0f} MB"),
        ("peak GPU memory", "peak_gpu_mb", "{:.0f} MB"),
        ("power mode", "power_mode", "{}"),
        ("power", "watts", "{0[mean]:.1f} W, peak {0[peak]:.1f} W"),
    ):
        if figures[key] is not None:
            yield f"{label:<18}{form.format(figures[key])}"
