"""Annotated copies of pictures, with each face's or person's age distribution."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from edgeage.age import AGES, Age
from edgeage.boxes import Box, FrameSize
from edgeage.cli.output.files import new_file
from edgeage.cli.output.style import FAINT, PANEL, WITH_AGE, WITHOUT_AGE, font
from edgeage.errors import InputError
from edgeage.media.picture import load_picture
from edgeage.results import Face, Person

_MIN_SIDE = 640  # labels need room
_MAX_SIDE = 4096  # larger copies only cost time
_MIN_PANEL_WIDTH = 84
_PANEL_UNITS = 20  # across a face's panel; all its other lengths are in these units


def save_annotated(source: Path, found: Sequence[Face | Person], folder: Path) -> Path:
    image = Image.fromarray(load_picture(source).pixels)
    longest = max(image.size)
    scale = min(max(longest, _MIN_SIDE), _MAX_SIDE) / longest
    size = FrameSize(max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    image = image.resize(size, reducing_gap=2)
    pen = ImageDraw.Draw(image, "RGBA")
    for each in reversed(found):  # the largest ends on top
        _draw_box(pen, each.age, each.problem, Box(*(edge * scale for edge in each.box)), size)
    try:
        path = new_file(folder / f"{source.stem}.jpg")
        with path.open("wb") as file:
            image.save(file, "JPEG", quality=90)
    except OSError as error:
        raise InputError(f"The annotated picture cannot be written to {folder}: {error.strerror}.") from error
    return path


def _draw_box(pen: ImageDraw.ImageDraw, age: Age | None, problem: str | None, box: Box, size: FrameSize) -> None:
    has_curve = age is not None and age.model_info.tells_apart is None  # a coarse cue's curve is mostly the prior's
    width = max(box.width, _MIN_PANEL_WIDTH)
    unit = width / _PANEL_UNITS
    height = unit * (10.5 if has_curve else 4)
    color = WITH_AGE if age else WITHOUT_AGE
    pen.rectangle(box, outline=color, width=max(round(unit / 4), 1))

    left = max(min(box.center.x - width / 2, size.width - width), 0)
    if box.y2 + height <= size.height:
        top = box.y2
    elif box.y1 >= height:
        top = box.y1 - height
    else:
        top = size.height - height
    pen.rectangle((left, top, left + width, top + height), fill=PANEL)
    label = f"{age.label if age.group else round(age.years)}  ({age.range_label})" if age else f"no age: {problem}"
    pen.text((left + width / 2, top + 2 * unit), label, color, font(2.4 * unit), "mm")
    if age and has_curve:
        _draw_distribution(pen, age, left + unit, top + 8.3 * unit, unit)


def _draw_distribution(pen: ImageDraw.ImageDraw, age: Age, left: float, baseline: float, unit: float) -> None:
    xs = (left + np.arange(AGES) * 18 * unit / (AGES - 1)).tolist()
    ys = (baseline - 4.3 * unit * age.probs / age.probs.max()).tolist()
    curve = list(zip(xs, ys, strict=True))

    def fill(low: int, high: int, color: tuple[int, int, int]) -> None:
        pen.polygon([(xs[low], baseline), *curve[low : high + 1], (xs[high], baseline)], fill=color)

    fill(0, AGES - 1, FAINT)
    fill(*age.interval(), WITH_AGE)
    for year in (0, 20, 40, 60, 80):
        pen.text((xs[year], baseline + 0.5 * unit), str(year), FAINT, font(1.4 * unit), "mt")
