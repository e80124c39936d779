from dataclasses import dataclass
from typing import Any

from edgeage.age import Age


@dataclass(frozen=True)
class Face:
    """One face, in the pixels of the upright image.

    `landmarks` are the eyes, nose and mouth corners, left to right in the picture. When the face cannot be
    judged, `age` is None and `problem` says why.
    """

    box: tuple[float, float, float, float]
    score: float
    landmarks: tuple[tuple[float, float], ...]
    age: Age | None
    problem: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "box": [round(edge, 1) for edge in self.box],
            "score": round(self.score, 4),
            "landmarks": [[round(x, 1), round(y, 1)] for x, y in self.landmarks],
            "age": self.age.to_dict() if self.age else None,
            "problem": self.problem,
        }
