"""Walks from OULP-Age, OpenGait's layout, plain folders of masks, or the generator."""

import hashlib
import logging
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from edgeage.arrays import Pixels
from edgeage.errors import InputError
from edgeage.gait.silhouettes import normalize, normalize_gei
from edgeage.media.files import SUFFIXES
from edgeage.media.masks import read_mask, read_masks
from export import labels
from export.face.prepare.photos import files_under
from export.gait.data import GENERATED, LabelledWalk
from export.gait.walkers.population import Population
from export.tables import parse_rows, read_table, readings

log = logging.getLogger(__name__)
Found = list[tuple[str, Path]]  # the subject, and where one of their walks is
_COLUMNS = labels.COLUMNS | {"person": ("id", "folder", *labels.COLUMNS["person"], "walk")}
_SIDE_VIEWS = {"90", "85"}
_ARRAY_PARTS = {"_reconstruct", "ndarray", "dtype", "_frombuffer"}
_EVALUATED = 3000


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        from_numpy = module == "numpy" or (module.endswith((".multiarray", ".numeric")) and module.startswith("numpy."))
        if (from_numpy and name in _ARRAY_PARTS) or (module, name) == ("_codecs", "encode"):
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")


def _sequence(masks: Any, height: int) -> Pixels:
    frames = normalize(masks, height).frames
    if len(frames) < 2:
        raise InputError("Fewer than 2 of its masks hold a whole figure.")
    return frames


def _read_pickle(path: Path, height: int) -> Pixels:
    try:
        with path.open("rb") as file:
            masks = _ArraysOnly(file).load()
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"It is not a pickled array: {error}.") from error
    return _sequence(masks, height)


def _geis(folder: Path) -> Found:
    return [(path.stem, path) for path in files_under(folder, SUFFIXES)]


def _pickles(folder: Path) -> Found:
    """subject/type/view/view.pkl: the side views, or all where none is named as one."""
    paths = [path for path in files_under(folder, (".pkl",)) if len(path.relative_to(folder).parts) >= 4]
    side_on = [path for path in paths if labels.person_key(path.parent.name) in _SIDE_VIEWS]
    return [(path.parents[2].name, path) for path in side_on or paths]


def _folders(folder: Path) -> Found:
    """subject/*.png, or subject/walk/*.png."""
    walks = dict.fromkeys(path.parent for path in files_under(folder, SUFFIXES) if path.parent != folder)
    return [(walk.relative_to(folder).parts[0], walk) for walk in walks]


LAYOUTS: dict[str, tuple[Callable[[Path], Found], Callable[[Path, int], Pixels]]] = {
    "folders": (_folders, lambda path, height: _sequence(read_masks(path), height)),
    "opengait": (_pickles, _read_pickle),
    "oulp-age": (_geis, lambda path, height: normalize_gei(read_mask(path), height)[None]),
}


def _listed_splits(*folders: Path) -> dict[str, str]:
    """OULP-Age's GEI_IDList_train.txt and GEI_IDList_test.txt."""
    return {
        labels.person_key(Path(cells[0].strip()).stem): split
        for folder in folders
        for split in ("train", "test")
        for path in folder.glob(f"*IDList_{split}.*")
        for _, cells in readings(path)[0]
        if cells and cells[0].strip()
    }


def labelled_walks(folder: Path, table: Path, layout: str, height: int) -> Iterator[LabelledWalk]:
    find, read = LAYOUTS[layout]
    subjects: dict[str, tuple[int, int, str]] = {}

    def parse(cells: dict[str, str]) -> None:
        youngest, oldest = labels.age_range(cells)
        if (youngest, oldest) == labels.NO_AGE:
            return
        if youngest != oldest:
            raise ValueError(f"the age is {youngest} to {oldest}; expected an exact age")
        label = youngest, labels.gender_class(cells["gender"]), labels.split_name(cells["split"])
        if subjects.setdefault(labels.person_key(cells["person"]), label) != label:
            raise ValueError(f"{cells['person']!r} has other labels on an earlier line")

    parse_rows(table, read_table(table, _COLUMNS, [["person"], ["age"]]), parse)
    everyone = [(labels.person_key(subject), path) for subject, path in find(folder)]
    found = [(subject, path) for subject, path in everyone if subject in subjects]
    if not found:
        raise InputError(
            f"{folder} holds {len(everyone)} walks in the {layout} layout, and {table} has none's subject."
        )
    if len(found) < len(everyone):
        log.warning("Left out %d walks whose subject has no age in %s", len(everyone) - len(found), table)
    listed, people = _listed_splits(folder, table.parent), [subject for subject, _ in found]
    splits = labels.assign_splits(people, [subjects[person][2] or listed.get(person, "") for person in people])
    for (subject, path), split in zip(tqdm(found, unit=" walks", disable=None), splits, strict=True):
        try:
            frames = read(path, height)
        except InputError as error:
            log.warning("Left out %r: %s", str(path), error)
            continue
        person = "p" + hashlib.sha256(subject.encode(errors="replace")).hexdigest()[:16]
        yield LabelledWalk.of(frames, layout, split, person, *subjects[subject][:2])


def generated_walks(norms: Path, count: int, height: int, seed: int) -> Iterator[LabelledWalk]:
    """`count` walkers to train on, and more for val and test."""
    population = Population(norms)
    for stream, split in enumerate(labels.SPLITS):
        size = count if split == "train" else int(np.clip(count // 4, 1, _EVALUATED))
        walkers = population.draw(size, len(labels.SPLITS) * seed + stream)
        for place, walker in enumerate(tqdm(walkers, split, size, disable=None)):
            if len(frames := normalize(walker.masks, height).frames) > 1:
                age = labels.UNKNOWN if walker.fault else walker.age
                yield LabelledWalk.of(frames, GENERATED, split, f"{split}{place}", age, int(walker.female))
