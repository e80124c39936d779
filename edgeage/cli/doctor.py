"""edgeage doctor."""

import json
import platform
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import click

from edgeage import __version__, _native
from edgeage.backends.choice import DEVICES, choose_backend, in_precision
from edgeage.errors import EdgeAgeError
from edgeage.escaping import printable
from edgeage.models.manifest import PRECISIONS, Model, bundled_names

_PACKAGES = (
    "numpy",
    "onnx",
    "onnxruntime",
    "onnxruntime-gpu",
    "pillow",
    "pi-heif",
    "av",
    "pygobject",
    "tensorrt",
    "tensorrt-rtx",
    "cuda-bindings",
    "pycuda",
)


@click.command()
@click.argument("models", nargs=-1)
@click.option("--build", is_flag=True, help="Build and check the TensorRT engines now, instead of on first use.")
@click.option(
    "--precision", type=click.Choice(PRECISIONS), multiple=True, help="For --build; may be repeated.  [default: fp16]"
)
@click.option("--json", "as_json", is_flag=True, help="One JSON line.")
def doctor(models: Sequence[str], build: bool, precision: Sequence[str], as_json: bool) -> None:
    """Show what is installed, which devices work, and how to get the others.

    The bundled models are always checked. MODELS are further model folders.
    """
    from edgeage.backends.trt.cache import cache_folder
    from edgeage.media.decoders.choice import machine_decoder  # other commands start sooner without PyAV

    decoder = machine_decoder()
    precisions = (precision or ["fp16"]) if build else []
    report: dict[str, dict[str, Any]] = {
        "system": {
            "edgeage": __version__,
            "python": platform.python_version(),
            "platform": platform.platform(),
            "simd": _native.simd_level(),
            "engine cache": str(cache_folder()),
            "auto": _outcome(_auto_choice)["detail"],
            "video decoder": f"{decoder.name}: {decoder.reason}",
        },
        "packages": _versions(),
        "devices": {name: _outcome(device.describe) for name, device in DEVICES.items()},
        "models": {name: _outcome(partial(_check_model, name, precisions)) for name in (*bundled_names(), *models)},
    }
    if as_json:
        click.echo(json.dumps(report))
    else:
        for section, rows in report.items():
            click.echo(section)
            for name, value in rows.items():
                text = f"{'ok' if value['ok'] else 'no'}: {value['detail']}" if isinstance(value, dict) else value
                click.echo(printable(f"  {name:<24}{text or 'not installed'}"))
    if not all(outcome["ok"] for outcome in report["models"].values()):
        sys.exit(1)


def _auto_choice() -> str:
    backend = choose_backend("auto", "auto")
    return in_precision(backend.device, backend.precision)


def _versions() -> dict[str, str | None]:
    from importlib.metadata import distributions

    return {name: next((found.version for found in distributions(name=name)), None) for name in _PACKAGES}


def _outcome(check: Callable[[], str]) -> dict[str, Any]:
    try:
        return {"ok": True, "detail": check()}
    except EdgeAgeError as error:
        return {"ok": False, "detail": str(error)}


def _check_model(name: str, precisions: Sequence[str]) -> str:
    model = Model(name)
    model.verify()
    for precision in precisions:
        for graph in model.graphs.values():
            choose_backend("tensorrt", precision).open(graph)
    return "checksums match" + (f"; engines ready in {', '.join(precisions)}" if precisions else "")
