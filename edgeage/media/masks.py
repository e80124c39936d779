"""A folder of masks, one picture per frame."""

import re
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np

from edgeage.arrays import Pixels
from edgeage.errors import InputError
from edgeage.media.files import SUFFIXES, read_file


def mask_files(folder: Path) -> list[Path]:
    """In the order of the numbers in their names, so that 10 follows 9."""
    try:
        files = [path for path in folder.iterdir() if path.name[0] != "." and path.suffix.lower() in SUFFIXES]
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}; expected a folder of masks.") from error
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(30), path.name.casefold()))


def read_mask(path: Path) -> Pixels:
    """Segmenters save a mask in any colour, or as the alpha of a cut-out."""
    from edgeage.media.decode import decode  # Pillow is slow to import

    planes: list[Pixels] = list(np.atleast_3d(decode(read_file(path), keep_alpha=True)).transpose(2, 0, 1))
    return planes[3] if len(planes) == 4 and planes[3].min() < 255 else reduce(np.maximum, planes[:3])


def read_masks(folder: Path) -> Iterator[Pixels]:
    if not (files := mask_files(folder)):
        raise InputError(f"{folder} holds no pictures; expected a mask per frame.")
    return map(read_mask, files)
