"""The record that a run keeps of how it was started."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from edgeage.errors import InputError

RECORD = "recipe.json"
Kept = TypeVar("Kept")


def read_record(run: Path, record: Callable[..., Kept], recipe: Callable[..., Any]) -> Kept:
    try:
        fields = _frozen(json.loads((run / RECORD).read_bytes()))
        return record(**{**fields, "recipe": recipe(**fields["recipe"])})
    except OSError as error:
        raise InputError(f"{run / RECORD} cannot be opened: {error.strerror}. Train that net first.") from error
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{run / RECORD} is malformed, or is another kind of net's ({error}).") from error


def fingerprint(seed: int, *files: Path) -> str:
    """Of what else decides a run: its seed, its labels, and the weights that it starts from or learns from."""
    digest = hashlib.sha256(str(seed).encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def write_record(run: Path, record: Any) -> None:
    """A run may be made longer or shorter, but resuming it with other settings would mix two recipes."""
    if (run / RECORD).exists():
        earlier = read_record(run, type(record), type(record.recipe))
        before, now = asdict(earlier.recipe), asdict(record.recipe)
        if earlier.inputs not in ("", record.inputs):
            raise InputError(f"{run} was started with other data, teachers or seed. Give a new --name.")
        if changed := [f"{key}={value}" for key, value in before.items() if key != "steps" and value != now[key]]:
            raise InputError(f"{run} was started with {', '.join(changed)}. Repeat that command, or give a new --name.")
    run.mkdir(parents=True, exist_ok=True)
    (run / RECORD).write_text(json.dumps(asdict(record), indent=1) + "\n")


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
