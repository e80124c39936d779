"""Scores a detector against labelled boxes."""

from collections.abc import Callable

import numpy as np

from edgeage.arrays import Floats, Pixels
from edgeage.boxes import ious
from export.detector.scenes import Scene, box_width

MIN_IOU = 0.4


def score_boxes(find: Callable[[Pixels], Floats], scenes: list[Scene], min_width: float = 40) -> dict[str, float]:
    """Recall of faces at least `min_width` wide, and precision. A box on a narrower face or in an unlabelled
    region counts neither way; any other box, however small, is a false positive."""
    hits = 0
    false_positives = 0
    wanted = 0
    for scene in scenes:
        boxes = find(scene.image)
        counted = box_width(scene.boxes) >= min_width
        wanted += int(counted.sum())
        free = np.ones(len(scene.boxes), bool)
        for fits, ignored in zip(ious(boxes, scene.boxes), scene.in_unlabelled(boxes), strict=True):
            if (fits * free).max(initial=0) >= MIN_IOU:
                match = (fits * free).argmax()
                free[match] = False
                hits += int(counted[match])
            elif not ignored:
                false_positives += 1
    return {
        "recall": hits / max(wanted, 1),
        "precision": hits / max(hits + false_positives, 1),
        "mistakes per photo": false_positives / len(scenes),
    }
