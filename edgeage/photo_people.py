"""The people in one photo, aged by face and body. Height and gait need a video."""

from itertools import product

import numpy as np

from edgeage.age import Age
from edgeage.arrays import Floats
from edgeage.boxes import SCORE, Box, areas, heights, overlaps
from edgeage.cues.fusion import fuse
from edgeage.cues.problems import why_no_age
from edgeage.media.picture import Picture
from edgeage.people.body import BodyAgeModel
from edgeage.people.nets import CONFIDENT_SCORE, LONGEST_SIDE, PersonNets, distinct, shrink_factor
from edgeage.results import Face, Person
from edgeage.tracking.matching import faces_of_bodies

# In a finer pass's own pixels.
_FINE_PASS_TALLEST = 160  # a taller box may be a part of someone
_DISTANT_HEIGHT = 64  # the detector misses many who are shorter

_MIN_DISTANT_PEOPLE = 4  # among so many, there are probably smaller ones
_DEEP_PASS_SCORE = 0.6  # at many times the area, clutter has more chances to look like a person
_MAX_PASS_PIXELS = 16_000_000

_MAX_COVERED_SHARE = 0.6  # beyond it, a crop shows someone else as much
_BODIES_A_BATCH = 256  # bounds the memory that their crops take


def find_bodies(nets: PersonNets, picture: Picture) -> Floats:
    """Largest first. A photo is worth a finer pass, and further ones while they show distant people."""
    height, width, _ = picture.pixels.shape
    factor = shrink_factor(height, width)
    rows = nets.detect(picture, factor)
    min_score = CONFIDENT_SCORE
    while (factor := factor // 2) and height * width <= _MAX_PASS_PIXELS * factor**2:
        found = _detect_in_tiles(nets, picture, factor)
        found = found[(heights(found) <= _FINE_PASS_TALLEST * factor) & (found[:, SCORE] >= min_score)]
        rows = distinct(np.concatenate([rows, found]))
        if np.count_nonzero(heights(found) < _DISTANT_HEIGHT * factor) < _MIN_DISTANT_PEOPLE:
            break
        min_score = _DEEP_PASS_SCORE
    boxes = rows[rows[:, SCORE] >= CONFIDENT_SCORE, :SCORE]
    return boxes[np.argsort(-areas(boxes), kind="stable")]


def _detect_in_tiles(nets: PersonNets, picture: Picture, factor: int) -> Floats:
    """Tiles overlap by the tallest person wanted, so each is whole in one of them."""
    height, width, _ = picture.pixels.shape
    side = LONGEST_SIDE * factor
    overlap = _FINE_PASS_TALLEST * factor
    tops, lefts = (range(0, max(length - overlap, 1), side - overlap) for length in (height, width))
    tiles = [Box(left, top, min(left + side, width), min(top + side, height)) for top, left in product(tops, lefts)]
    return np.concatenate([nets.detect_within(picture, tile, factor) for tile in tiles])


def people_in(
    picture: Picture, bodies: Floats, faces: list[Face], model: BodyAgeModel, *, lone_faces: bool
) -> list[Person]:
    """One for each body, in order. With `lone_faces`, each face without a body follows as a person too."""
    face_boxes = np.array([face.box for face in faces], np.float32).reshape(-1, 4)
    face_indices = faces_of_bodies(bodies, face_boxes)
    covered_shares = [_covered_share(bodies, row) for row in range(len(bodies))]
    clear_rows = [row for row, share in enumerate(covered_shares) if share < _MAX_COVERED_SHARE]
    body_ages = _body_ages(picture, bodies, clear_rows, model)

    people: list[Person] = []
    for row, (corners, covered_share) in enumerate(zip(bodies.tolist(), covered_shares, strict=True)):
        face = faces[face_indices[row]] if row in face_indices else None
        ages = face.age if face else None, body_ages.get(row)
        age, cues = fuse([age for age in ages if age])
        problem = None if age else why_no_age(Box(*corners).height, covered_share)
        people.append(Person(str(row + 1), tuple(corners), face, age, cues=cues, problem=problem))
    if lone_faces:
        taken = set(face_indices.values())
        for index, face in enumerate(faces):
            if index not in taken:
                cues = ("face",) if face.age else ()
                people.append(Person(str(len(people) + 1), face.box, face, face.age, cues=cues, problem=face.problem))
    return people


def _body_ages(picture: Picture, bodies: Floats, rows: list[int], model: BodyAgeModel) -> dict[int, Age | None]:
    ages: dict[int, Age | None] = {}
    for start in range(0, len(rows), _BODIES_A_BATCH):
        batch = rows[start : start + _BODIES_A_BATCH]
        ages.update(zip(batch, model.predict(picture, bodies[batch]), strict=True))
    return ages


def _covered_share(bodies: Floats, row: int) -> float:
    """Only by someone who stands nearer, so a child in front of a parent is clear."""
    own = bodies[row : row + 1]
    *_, bottoms = bodies.T
    nearer = bodies[bottoms > bottoms[row]]
    return float(overlaps(own, nearer).max(initial=0) / areas(own)[0])
