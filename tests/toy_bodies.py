"""A tiny bodies.zip, in which children wear red and seniors blue."""

import zipfile

import cv2
import numpy as np

HEADER = "file,source,split,box_height,child,teenager,adult,senior,face_age"
GROUPS = [((230, 30, 30), "0.9,0.05,0.05,0"), ((90, 90, 90), "0,0.4,0.6,0"), ((30, 30, 230), "0,0,0.1,0.9")]


def toy_body(group, rng):
    """RGB, with the box (20, 14, 60, 146)."""
    image = cv2.resize(rng.integers(90, 170, (8, 4, 3), np.uint8), (80, 160))
    return cv2.ellipse(image, (40, 80), (20, 66), 0, 0, 360, GROUPS[group][0], -1)


def write_toy_bodies(data):
    rng = np.random.default_rng(0)
    rows = [HEADER]
    (data / "people").mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(data / "people/bodies.zip", "w") as archive:
        for number in range(60):
            group = number % 3
            source = "mall" if number % 4 == 0 else "wider"
            split = "val" if number % 5 == 0 else "train"
            archive.writestr(f"{number}.png", cv2.imencode(".png", toy_body(group, rng)[..., ::-1])[1].tobytes())
            rows.append(f"{number}.png,{source},{split},133,{GROUPS[group][1]},")
        archive.writestr("labels.csv", "\n".join(rows))
