"""The people in one photo, aged by face and body. Height and gait need a video."""

import math

import numpy as np

from edgeage.arrays import Floats
from edgeage.boxes import SCORE, Box, areas, heights, overlaps
from edgeage.cues.fusion import fuse
from edgeage.cues.problems import why_no_age
from edgeage.media.picture import Picture
from edgeage.people.body import BodyAgeModel
from edgeage.people.nets import CONFIDENT_SCORE, LONGEST_SIDE, SHORTEST, PersonNets, distinct, shrink_factor
from edgeage.results import Face, Person
from edgeage.tracking.matching import faces_of_bodies

_FINE_PASS_TALLEST = 4 * SHORTEST  # in that pass's pixels; a taller box there may be a part of someone
_MAX_COVERED_SHARE = 0.6  # beyond it, a crop shows someone else as much


def find_bodies(nets: PersonNets, picture: Picture) -> Floats:
    """Largest first. A photo is worth a second, finer pass for distant people."""
    height, width, _ = picture.pixels.shape
    factor = shrink_factor(height, width)
    rows = nets.detect(picture, factor)
    finer = max(factor // 2, math.ceil(max(height, width) / LONGEST_SIDE))
    if finer < factor:
        distant = nets.detect(picture, finer)
        rows = distinct(np.concatenate([rows, distant[heights(distant) <= _FINE_PASS_TALLEST * finer]]))
    boxes = rows[rows[:, SCORE] >= CONFIDENT_SCORE, :SCORE]
    return boxes[np.argsort(-areas(boxes), kind="stable")]


def people_in(
    picture: Picture, bodies: Floats, faces: list[Face], model: BodyAgeModel, *, lone_faces: bool
) -> list[Person]:
    """One for each body, in order. With `lone_faces`, each face without a body follows as a person too."""
    face_boxes = np.array([face.box for face in faces], np.float32).reshape(-1, 4)
    face_indices = faces_of_bodies(bodies, face_boxes)
    body_ages = model.predict(picture, bodies)

    people: list[Person] = []
    for row, (corners, body_age) in enumerate(zip(bodies.tolist(), body_ages, strict=True)):
        face = faces[face_indices[row]] if row in face_indices else None
        covered_share = _covered_share(bodies, row)
        ages = face.age if face else None, body_age if covered_share < _MAX_COVERED_SHARE else None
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


def _covered_share(bodies: Floats, row: int) -> float:
    """Only by someone who stands nearer, so a child in front of a parent is clear."""
    own = bodies[row : row + 1]
    *_, bottoms = bodies.T
    nearer = bodies[bottoms > bottoms[row]]
    return float(overlaps(own, nearer).max(initial=0) / areas(own)[0])
