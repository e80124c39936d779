"""Reads and checks a model folder. docs/model-folders.md describes the format."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgeage.age import AGES
from edgeage.arrays import Floats
from edgeage.errors import ModelError

FORMAT = 2
BUNDLED = Path(__file__).parent
DEFAULT_FACE_MODEL = "multifeature-lite"
DETECTOR = "face-detector"
PEOPLE_MODEL = "person-detector"
DEFAULT_GAIT_MODEL = "gaitset"
GEI_MODEL = "geinet"
MANIFEST = "manifest.json"
PRECISIONS = ("fp32", "fp16", "int8")
CPU_INT8 = "int8-cpu"  # a further graph, which a net has only where it is faster on a CPU, and as accurate

Shape = tuple[int, ...]


def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True)
class Graph:
    """One net with one uint8 input, whose first axis is the batch, and float32 outputs."""

    name: str
    files: dict[str, Path]  # by precision, or CPU_INT8
    input: str
    outputs: list[str]
    min_shape: Shape
    opt_shape: Shape
    max_shape: Shape
    digest: str  # of every file in the folder
    stride: int = 1  # the input's height and width are multiples of it
    reference: Path | None = None  # the outputs that an engine is checked against

    @property
    def precisions(self) -> list[str]:
        return [precision for precision in PRECISIONS if precision in self.files]

    def file(self, precision: str) -> Path:
        if precision not in self.files:
            raise ModelError(
                f"{self.name} has no {precision} graph; expected a precision among: {', '.join(self.precisions)}."
            )
        return self.files[precision]


def read_graph(name: str, entry: dict[str, Any], folder: Path, digest: str = "") -> Graph:
    """From its entry in a manifest."""
    return Graph(
        name=name,
        files={precision: folder / file for precision, file in entry["files"].items()},
        input=entry["input"],
        outputs=list(entry["outputs"]),
        min_shape=tuple(entry["smallest"]),
        opt_shape=tuple(entry["usual"]),
        max_shape=tuple(entry["largest"]),
        digest=digest,
        stride=int(entry.get("grain", 1)),
        reference=folder / entry["reference"] if "reference" in entry else None,
    )


class Model:
    """A model folder's manifest and graphs. With a `task`, a model for any other task is refused."""

    def __init__(self, name_or_folder: str | os.PathLike[str], task: str | None = None) -> None:
        self.folder = _find(name_or_folder)
        with self.reading():
            self.manifest: dict[str, Any] = json.loads(
                (self.folder / MANIFEST).read_bytes(), parse_constant=_not_a_number
            )
            self._check_format(self.manifest["format"])
            if task not in (None, self.manifest["task"]):
                raise ModelError(f"{self.folder} is a {self.manifest['task']} model; expected a {task} model.")
            self.name: str = self.manifest["name"]
            self._checksums: dict[str, str] = dict(self.manifest["checksums"])
            digest = hashlib.sha256(json.dumps(self._checksums, sort_keys=True).encode()).hexdigest()
            self.graphs = {
                name: read_graph(f"{self.name}/{name}", entry, self.folder, digest)
                for name, entry in self.manifest["graphs"].items()
            }

    def mean_distribution(self) -> Floats:
        """An age model's mean distribution over its val split."""
        with self.reading():
            mean = np.array(self.manifest["usual"], np.float32).reshape(AGES) + np.float32(1e-7)
        mean.flags.writeable = False
        return mean

    def verify(self) -> None:
        for file, expected in self._checksums.items():
            with self.reading():
                if checksum(self.folder / file) != expected:
                    raise self._damaged(self.folder / file, "is cut or altered: its checksum is not the manifest's")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turns a missing file, or a missing or malformed manifest entry, into a `ModelError`."""
        try:
            yield
        except OSError as error:
            raise self._damaged(error.filename, f"cannot be read ({error.strerror})") from error
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            fault = f"lacks {error}" if isinstance(error, KeyError) else f"is malformed ({error})"
            raise self._damaged(self.folder / MANIFEST, fault) from error

    def _check_format(self, found: object) -> None:
        if found != FORMAT:
            remedy = "Train and export the model again" if found == 1 else "Upgrade edgeage"
            raise ModelError(f"{self.folder} has format {found!r}; this edgeage reads format {FORMAT}. {remedy}.")

    def _damaged(self, path: Path, fault: str) -> ModelError:
        remedy = "Reinstall edgeage" if self.folder.parent == BUNDLED else "Copy or export the model folder again"
        return ModelError(f"{path} {fault}. {remedy}.")


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob(f"*/{MANIFEST}"))


def _not_a_number(constant: str) -> float:
    raise ValueError(f"{constant} is not a number")


def _find(name_or_folder: str | os.PathLike[str]) -> Path:
    if not isinstance(name_or_folder, str | os.PathLike):
        raise ModelError(f"The model is {name_or_folder!r}; expected a bundled name or a model folder.")
    if isinstance(name_or_folder, str) and name_or_folder in (path.name for path in BUNDLED.iterdir()):
        return BUNDLED / name_or_folder
    folder = Path(name_or_folder).expanduser().resolve()
    if not folder.is_dir():
        raise ModelError(f"{folder} is not a folder; expected a model folder or one of: {', '.join(bundled_names())}.")
    return folder
