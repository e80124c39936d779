"""People to paste: real cut-outs, and generated walkers who wear the cut-outs' clothes."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from edgeage.arrays import Floats, Pixels
from export.degrade import pixels, resize
from export.detector.views import pick
from export.gait.walkers.population import AGE_MIX, Population
from export.people.pasting import ALPHA
from export.people.scenes import Outlined, PeopleSet

_HEAD = 0.14  # of an adult's height
_POSES = 4


def trimmed(person: Outlined) -> Pixels:
    """RGBA, cut to the figure."""
    x, y, width, height = cv2.boundingRect(person.mask)
    return np.dstack(person)[y : y + height, x : x + width].copy()


def _spans(mask: Pixels) -> tuple[Floats, Floats]:
    """Per row, the figure's first and last column, smoothed."""
    rows = np.flatnonzero(mask.any(1))
    first = mask[rows].argmax(1)
    last = mask.shape[1] - 1 - mask[rows, ::-1].argmax(1)
    all_rows = np.arange(len(mask))
    left, right = (cv2.blur(np.interp(all_rows, rows, end).astype(np.float32), (1, 9)) for end in (first, last))
    return np.reshape(left, (-1, 1)).astype(np.float32), np.reshape(right, (-1, 1)).astype(np.float32)


def _filled(figure: Pixels) -> Pixels:
    """Its colours, continued past its outline, so that a stretched copy shows no background."""
    outside = 255 - pixels(cv2.erode(figure[..., ALPHA], np.ones((3, 3), np.uint8)))
    _, nearest = cv2.distanceTransformWithLabels(outside, cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return pixels(figure[..., :ALPHA][outside == 0][nearest - 1])


def clothed(mask: Pixels, donor: Pixels, rng: Generator) -> Pixels:
    """Each row of the donor is stretched over the walker's."""
    left, right = _spans(mask)
    from_left, from_right = _spans(donor[..., ALPHA])
    rows = np.linspace(0, len(donor) - 1, len(mask)).astype(int)
    across = (np.arange(mask.shape[1]) - left) / (right - left + 1)
    start, share = (0, 1) if rng.random() < 0.4 else (rng.uniform(-0.1, 0.5), 0.55)  # from the side, half shows
    columns = from_left[rows] + (start + share * across) * (from_right - from_left)[rows]
    sources = np.dstack(np.broadcast_arrays(columns, rows[:, None])).astype(np.float32)
    return np.dstack(
        [cv2.remap(_filled(donor), sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), mask]
    )


def from_behind(figure: Pixels, rng: Generator) -> Pixels:
    """The top of the hair, drawn down over the face."""
    figure = figure.copy()
    head = _HEAD * len(figure)
    columns = np.flatnonzero(figure[: round(head * 0.8), :, ALPHA].any(0))
    crown = _filled(figure)[round(head * 0.05) : round(head * 0.25), columns[0] : columns[-1] + 1]
    length = round(head * (rng.uniform(0.7, 1) if rng.random() < 0.65 else rng.uniform(1, 2.2)))
    shade = 1 if rng.random() < 0.7 else 0.3
    figure[:length, columns[0] : columns[-1] + 1, :ALPHA] = resize(crown, crown.shape[1], length) * shade
    return figure


def in_plain_clothes(figure: Pixels, rng: Generator) -> Pixels:
    """Most people dress darker and plainer than those whom fashion photographers stop."""
    figure = figure.copy()
    neck = round(_HEAD * len(figure))
    waist = round(rng.uniform(0.47, 0.62) * len(figure))
    for part in (figure[neck:waist, :, :ALPHA], figure[waist:, :, :ALPHA]):
        color = rng.uniform(8, 60) + rng.normal(0, 5, 3) if rng.random() < 0.55 else rng.uniform(20, 230, 3)
        if rng.random() < 0.5:
            color = 0.3 * color + 0.7 * color.mean()
        folds = part.mean(2, keepdims=True)
        part[:] = (color + (folds - folds.mean()) * rng.uniform(0.05, 0.35)).clip(0, 255)
    return figure


def in_a_long_garment(figure: Pixels, rng: Generator) -> Pixels:
    """A robe, sari or long dress that hides the legs, in the cloth of the figure's own top."""
    height, width = figure.shape[:2]
    waist = round(rng.uniform(0.25, 0.5) * height)
    hem = round(rng.uniform(0.86, 1) * height)
    columns = np.flatnonzero(figure[waist : waist + height // 10, :, ALPHA].any(0))
    if not len(columns):
        return figure
    flare = rng.uniform(0, 0.06) * height
    outline = [(columns[0], waist), (columns[-1], waist), (columns[-1] + flare, hem), (columns[0] - flare, hem)]
    skirt = cv2.fillPoly(np.zeros((height, width), np.uint8), [np.array(outline, np.int32)], (255,)) > 0
    skirt[waist:hem] |= figure[waist:hem, :, ALPHA] > 0
    chest = _filled(figure)[round(0.22 * height) : round(0.4 * height)]
    folds = resize(rng.uniform(180, 255, (2, 9)).astype(np.uint8), width, height) / 255
    cloth = (resize(chest, width, height) * folds[..., None]).astype(np.uint8)
    figure = figure.copy()
    figure[skirt, :ALPHA] = cloth[skirt]
    figure[skirt, ALPHA] = 255
    return figure


def _from_above(figure: Pixels, rng: Generator) -> Pixels:
    """Under a ceiling camera, people lean away from the middle of the picture."""
    side = max(figure.shape[:2]) * 3 // 2
    height, width = figure.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 22), 1)
    matrix[:, 2] += (side - width) / 2, (side - height) / 2
    turned = pixels(cv2.warpAffine(figure, matrix, (side, side)))
    return trimmed(Outlined(turned[..., :ALPHA], turned[..., ALPHA].copy()))


def _walker_masks(population: Population, count: int, rng: Generator, *, steep: bool = False) -> list[Pixels]:
    masks = []
    shares = AGE_MIX * np.where(np.arange(len(AGE_MIX)) < 13, 0.4, 1)
    for _ in range(0, count, 16 * _POSES):
        ages = rng.choice(len(shares), 16, p=shares / shares.sum()).tolist()
        for age, body in zip(ages, population.bodies(ages, rng), strict=True):
            for _ in range(_POSES):
                walker = population.walk(
                    body,
                    age,
                    rng,
                    fps=1,
                    seconds=1,
                    bearing=rng.normal(0, 20) if rng.random() < 0.6 else rng.uniform(-90, 90),
                    pitch=rng.uniform(40, 75) if steep else rng.uniform(0, 45) * rng.random(),
                    pixels=150,
                    fault="standing" if rng.random() < 0.12 else "",
                )
                x, y, width, height = cv2.boundingRect(walker.masks[0])
                masks.append(walker.masks[0, y : y + height, x : x + width])
    return masks


def make_figures(people: PeopleSet, norms: Path, rng: Generator) -> list[Pixels]:
    """RGBA figures, about half of them generated."""
    posed = [trimmed(person) for person in people.posed]
    walkers = [clothed(mask, pick(posed, rng), rng) for mask in _walker_masks(Population(norms), 4 * len(posed), rng)]
    figures = []
    for figure in 3 * posed + walkers:
        figure = from_behind(figure, rng) if rng.random() < 0.45 else figure
        figures.append(in_plain_clothes(figure, rng) if rng.random() < 0.45 else figure)
    return figures + 3 * [trimmed(person) for person in people.varied]


def hard_figures(figures: list[Pixels], people: PeopleSet, norms: Path, rng: Generator) -> list[Pixels]:
    """A quarter as many again as `figures`: some of them in long garments, and walkers seen from far above."""
    count = len(figures) // 8
    robed = [in_a_long_garment(pick(figures, rng), rng) for _ in range(count)]
    steep = []
    for mask in _walker_masks(Population(norms), count, rng, steep=True):
        figure = from_behind(clothed(mask, trimmed(pick(people.posed, rng)), rng), rng)
        steep.append(_from_above(in_plain_clothes(figure, rng) if rng.random() < 0.45 else figure, rng))
    return robed + steep
