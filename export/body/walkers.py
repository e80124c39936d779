"""Crops whose age group is certain: generated walkers of all ages, seen from any side and from above."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.random import Generator

from edgeage.arrays import Floats, Pixels
from export.body.data import STORED_HEIGHT, BodyCrop, stored_crops, training_photos
from export.degrade import resize
from export.detector.views import pick
from export.gait.data import GENERATED
from export.gait.walkers.population import AGE_MIX, Population
from export.people.figures import clothed, from_behind, in_a_long_garment, in_plain_clothes, trimmed
from export.people.pasting import Canvas
from export.people.scenes import ccp_outlines

_BATCH = 16
_VIEWS_PER_BODY = 2
_PHOTOS_PER_BACKGROUND = 4
_CANVAS = STORED_HEIGHT * 5 // 4
_HEAD_SHARE_BY_AGE = {2: 0.22, 6: 0.175, 12: 0.145, 18: 0.135}  # of the height
_CHILD_PROB_BY_AGE = {10: 1, 15: 0}  # a body of 12 looks much like one of 13
_SENIOR_SHARE = 0.05  # of grown-ups: nothing shows a generated adult's age


def _groups(age: float) -> Floats:
    child = np.interp(age, list(_CHILD_PROB_BY_AGE), list(_CHILD_PROB_BY_AGE.values()))
    return np.array([child, (1 - child) * (1 - _SENIOR_SHARE), (1 - child) * _SENIOR_SHARE], np.float32)


def posed_adults(data: Path) -> list[BodyCrop]:
    """The real adults whose clothes the walkers wear, so that those clothes say nothing about age."""
    adults = []
    for person, boxes in ccp_outlines(data / "scenes", "train"):
        ((crop, box_height),) = stored_crops(person.image, boxes)
        adults.append(BodyCrop(crop, "ccp", box_height, _groups(max(_CHILD_PROB_BY_AGE))))
    return adults


def generated_bodies(data: Path, count: int, rng: Generator) -> list[BodyCrop]:
    donors = [trimmed(person) for person, _ in ccp_outlines(data / "scenes", "train")]
    backgrounds = [photo.image for photo in islice(training_photos(data), 0, None, _PHOTOS_PER_BACKGROUND)]
    bodies = []
    for age, mask in islice(_walkers(Population(data / "gait"), rng), count):
        canvas = Canvas(_any_part(pick(backgrounds, rng), rng))
        figure = _dressed(mask, age, pick(donors, rng), rng)
        height = 0.66 * _CANVAS
        canvas.add_figure(figure, _CANVAS / 2, (_CANVAS - height) / 2, height, rng)
        ((crop, box_height),) = stored_crops(canvas.image, np.array(canvas.boxes))
        bodies.append(BodyCrop(crop, GENERATED, box_height, _groups(age)))
    return bodies


def _walkers(population: Population, rng: Generator) -> Iterator[tuple[int, Pixels]]:
    """Ages with masks, without end."""
    while True:
        ages = rng.choice(len(AGE_MIX), _BATCH, p=AGE_MIX).tolist()
        for age, body in _VIEWS_PER_BODY * list(zip(ages, population.bodies(ages, rng), strict=True)):
            is_steep = rng.random() < 0.25
            mask = population.silhouette(
                body,
                age,
                rng,
                bearing=rng.uniform(-90, 90),
                pitch=rng.uniform(35, 70) if is_steep else rng.uniform(0, 35),
                roll=rng.normal(0, 10) if is_steep else 0,
                bulky=rng.random() < 0.2,
                fault="standing" if rng.random() < 0.2 else "",
            )
            yield age, mask


def _any_part(photo: Pixels, rng: Generator) -> Pixels:
    height, width = photo.shape[:2]
    side = round(min(height, width) * rng.uniform(0.2, 0.7))
    top = rng.integers(height - side)
    left = rng.integers(width - side)
    return resize(photo[top : top + side, left : left + side], _CANVAS, _CANVAS)


def _dressed(mask: Pixels, age: int, donor: Pixels, rng: Generator) -> Pixels:
    if rng.random() < 0.5:
        donor = from_behind(donor, rng)
    if rng.random() < 0.5:
        donor = in_plain_clothes(donor, rng)
    figure = clothed(mask, _with_head_for(age, donor), rng)
    return in_a_long_garment(figure, rng) if rng.random() < 0.06 else figure


def _with_head_for(age: int, donor: Pixels) -> Pixels:
    """Stretches an adult's head, so that the collar falls at a child's neck."""
    head_shares = list(_HEAD_SHARE_BY_AGE.values())
    head_share = np.interp(age, list(_HEAD_SHARE_BY_AGE), head_shares)
    rows = np.interp(np.linspace(0, 1, len(donor)), (0, head_share, 1), (0, head_shares[-1], 1))
    return donor.take(np.rint(rows * (len(donor) - 1)).astype(int), 0)
