"""Labels and splits walks for a data folder: real ones from a table of ages, or generated ones."""

import hashlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from edgeage.errors import InputError
from edgeage.gait.silhouettes import normalize
from export import labels
from export.gait.data import GENERATED, LabelledWalk
from export.gait.layouts import LAYOUTS, listed_splits
from export.gait.walkers.population import Population
from export.tables import parse_rows, read_table

log = logging.getLogger(__name__)
MAX_EVALUATION_WALKERS = 3000  # in each of val and test
_COLUMNS = labels.COLUMNS | {"person": ("id", "folder", *labels.COLUMNS["person"], "walk")}


class _Label(NamedTuple):
    age: int
    gender: int
    split: str  # "" where the table gives none


def labelled_walks(folder: Path, table: Path, layout: str, height: int) -> Iterator[LabelledWalk]:
    by_person = _read_labels(table)
    all_walks = LAYOUTS[layout].find(folder)
    walks = [walk for walk in all_walks if walk.person in by_person]
    if not walks:
        raise InputError(
            f"{folder} holds {len(all_walks)} walks in the {layout} layout, and {table} names none of their subjects."
        )
    if len(walks) < len(all_walks):
        log.warning("Left out %d walks whose subject has no age in %s", len(all_walks) - len(walks), table)

    listed = listed_splits(folder, table.parent)
    people = [walk.person for walk in walks]
    given_splits = [by_person[person].split or listed.get(person, "") for person in people]
    splits = labels.assign_splits(people, given_splits)
    for walk, split in zip(tqdm(walks, unit=" walks", disable=None), splits, strict=True):
        try:
            frames = LAYOUTS[layout].read(walk.path, height)
        except InputError as error:
            log.warning("Left out %r: %s", str(walk.path), error)
            continue
        label = by_person[walk.person]
        yield LabelledWalk.from_frames(
            frames, source=layout, split=split, person=_pseudonym(walk.person), age=label.age, gender=label.gender
        )


def generated_walks(norms: Path, count: int, height: int, seed: int) -> Iterator[LabelledWalk]:
    """`count` walkers to train on, and more for val and test."""
    population = Population(norms)
    for split in labels.SPLITS:
        size = count if split == "train" else int(np.clip(count // 4, 1, MAX_EVALUATION_WALKERS))
        walkers = population.sample(size, split_seed(seed, split))
        for index, walker in enumerate(tqdm(walkers, desc=split, total=size, disable=None)):
            frames = normalize(walker.masks, height).frames
            if len(frames) < 2:
                continue
            age = labels.UNKNOWN if walker.fault else walker.age
            yield LabelledWalk.from_frames(
                frames, source=GENERATED, split=split, person=f"{split}{index}", age=age, gender=int(walker.female)
            )


def split_seed(seed: int, split: str) -> int:
    """The generator's seed for one split. No other seed or split shares it."""
    return len(labels.SPLITS) * seed + labels.SPLITS.index(split)


def _read_labels(table: Path) -> dict[str, _Label]:
    """By person, leaving out those without an age."""
    by_person: dict[str, _Label] = {}

    def parse(cells: dict[str, str]) -> None:
        ages = labels.age_range(cells)
        if ages == labels.NO_AGE:
            return
        if ages.youngest != ages.oldest:
            raise ValueError(f"the age is {ages.youngest} to {ages.oldest}; expected an exact age")
        label = _Label(ages.youngest, labels.gender_class(cells["gender"]), labels.split_name(cells["split"]))
        first_label = by_person.setdefault(labels.person_key(cells["person"]), label)
        if label != first_label:
            raise ValueError(f"{cells['person']!r} has other labels on an earlier line")

    parse_rows(table, read_table(table, _COLUMNS, required=[["person"], ["age"]]), parse)
    return by_person


def _pseudonym(person: str) -> str:
    """Keeps people's names out of the data folder."""
    return "p" + hashlib.sha256(person.encode(errors="replace")).hexdigest()[:16]
