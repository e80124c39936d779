"""Frames from a user's own videos, with model-labelled people: one zip per video, in COCO format."""

import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edgeage.arrays import Floats, Pixels
from edgeage.boxes import SCORE
from edgeage.errors import InputError
from edgeage.media.sources import fingerprint, parse_source
from edgeage.media.video import open_video
from edgeage.people.nets import shrink_factor
from export import degrade
from export.people.labelling import SURE_SCORE

SITES = "people/sites"
VAL_SHARE = 0.2
_FIRST_INTERVAL_S = 0.5
_STORED_ZOOM = 2  # over the scale at which the runtime scans a frame
_JPEG_QUALITY = 92
# A frame is new when this share of its cells has changed by so many levels.
_CELL_SIZE = 8
_CHANGED_LEVELS = 12
_CHANGED_SHARE = 0.001


def add_video(video: Path, data: Path, max_frames: int, find: Callable[[Pixels], Floats]) -> dict[str, Any]:
    """Stores some of its frames, with the rows of x1, y1, x2, y2, score that `find` gives, and returns their counts.
    The same video replaces what it gave before, under any name."""
    path = data / SITES / f"{fingerprint(str(video))[:16]}.zip"
    frames = spread_frames(video, max_frames)
    labels = [find(frame) for frame in tqdm(frames, video.name, disable=None)]
    people = np.array([np.count_nonzero(rows[:, SCORE] > SURE_SCORE) for rows in labels])
    first_val = _first_val_frame(people)
    splits = ["train" if number < first_val else "val" for number in range(len(frames))]
    _write_zip(path, frames, labels, splits)
    return {
        "video": str(video),
        "train": splits.count("train"),
        "val": splits.count("val"),
        "people": int(people.sum()),
    }


def spread_frames(video: Path, max_frames: int) -> list[Pixels]:
    """RGB frames from the whole of a video, without those in which nothing has changed."""
    kept: list[Pixels] = []
    stride = 1
    for number, frame in enumerate(_changed_frames(video)):
        if number % stride == 0:
            kept.append(frame)
        if len(kept) > 2 * max_frames:  # the video's length may be unknown, so thin them out as they come
            kept = kept[::2]
            stride *= 2
    if not kept:
        raise InputError(f"{video} has no frames; expected a video.")
    return [kept[index] for index in np.linspace(0, len(kept) - 1, min(max_frames, len(kept))).round().astype(int)]


def _changed_frames(video: Path) -> Iterator[Pixels]:
    due = -np.inf
    last_cells = np.zeros(0, np.int16)
    with closing(open_video(parse_source(video))) as opened:
        for frame in opened.frames():
            if frame.t < due:
                continue
            due = frame.t + _FIRST_INTERVAL_S
            bgr = frame.pixels()
            height, width = bgr.shape[:2]
            zoom = min(_STORED_ZOOM / shrink_factor(height, width), 1)
            image = degrade.resize(bgr, round(width * zoom), round(height * zoom))
            cells = degrade.resize(image, len(image[0]) // _CELL_SIZE + 1, len(image) // _CELL_SIZE + 1).astype(
                np.int16
            )
            resized = cells.shape != last_cells.shape
            if resized or (np.abs(cells - last_cells) > _CHANGED_LEVELS).any(2).mean() > _CHANGED_SHARE:
                last_cells = cells
                yield degrade.pixels(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))


def _first_val_frame(people: NDArray[np.intp]) -> int:
    """Neighbouring frames are alike, so `val` is the end of the video: the last fifth of the frames with people."""
    peopled = np.flatnonzero(people)
    if len(peopled) < 2:
        return len(people)
    return int(peopled[-max(round(VAL_SHARE * len(peopled)), 1)])


def _write_zip(path: Path, frames: list[Pixels], labels: list[Floats], splits: list[str]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # the frames show people
    photos = []
    notes = []
    partial = path.with_suffix(".partial")
    with zipfile.ZipFile(partial, "w") as archive:
        for number, (frame, rows, split) in enumerate(zip(frames, labels, splits, strict=True)):
            name = f"images/{number:04}.jpg"
            bgr = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
            _, encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
            archive.writestr(name, encoded.tobytes())
            photos.append({"id": number, "file_name": name, "source": path.stem, "original": name, "split": split})
            for left, top, right, bottom, score in rows.tolist():
                box = [round(value, 1) for value in (left, top, right - left, bottom - top)]
                notes.append({"image_id": number, "bbox": box, "score": round(score, 3)})
        archive.writestr("annotations.json", json.dumps({"images": photos, "annotations": notes}))
    partial.replace(path)
