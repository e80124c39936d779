"""The person detector beside OpenVINO's person-detection-retail-0013, frame by frame and with no tracker."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import openvino

from benchmarks.mot import NOBODY, read_labels
from edgeage.arrays import Floats, Pixels
from edgeage.backends.choice import choose_backend
from edgeage.boxes import SCORE
from edgeage.media.picture import Picture
from edgeage.media.sources import parse_source
from edgeage.media.video import open_video
from edgeage.models.manifest import PEOPLE_MODEL, Model
from edgeage.people.nets import PersonNets, shrink_factor
from export.degrade import pixels
from export.detector.scenes import Scene
from export.people.evaluate import precision_recall
from export.people.scenes import labelled_scenes, person_scene

PRECISIONS = 0.9, 0.95
_EVERY = 3  # frames
_PEER_SIZE = 544, 320
_PEER_MIN_SCORE = 0.05


class OpenVinoPeople:
    """On one thread, in the precision that OpenVINO chooses."""

    def __init__(self, folder: Path) -> None:
        path = folder / "person-detection-retail-0013.xml"
        model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_NUM_THREADS": 1})
        self.name = f"OpenVINO {model.get_property('INFERENCE_PRECISION_HINT').get_type_name()}"
        self._request = model.create_infer_request()

    def people(self, bgr: Pixels) -> Floats:
        """Rows of x1, y1, x2, y2, score, best first."""
        height, width, _ = bgr.shape
        self._request.get_input_tensor().data[0] = cv2.resize(bgr, _PEER_SIZE).transpose(2, 0, 1)
        _, _, scores, boxes = np.hsplit(self._request.infer(share_outputs=True)[0][0, 0], [1, 2, 3])
        rows = np.hstack([boxes.clip(0, 1) * (width, height, width, height), scores]).astype(np.float32)
        rows = rows[rows[:, SCORE] > _PEER_MIN_SCORE]
        return rows[np.argsort(-rows[:, SCORE])]


def people_rows(data: Path, pets: Path, peer_models: Path) -> Iterator[list[str]]:
    """Every labelled person counts, however small, at an IoU of 0.5. Times run from a BGR frame to its boxes."""
    nets = PersonNets(Model(PEOPLE_MODEL), choose_backend("cpu", "auto").open)
    peer = OpenVinoPeople(peer_models)
    detectors: dict[str, Callable[[Pixels], Floats]] = {
        "edgeage": lambda bgr: nets.detect(Picture(bgr, True), shrink_factor(*bgr.shape[:2])),
        peer.name: peer.people,
    }
    sets = {
        "TUD-Stadtmitte": _mot_scenes(data / "video/TUD-Stadtmitte.mp4", data / "video/TUD-Stadtmitte.gt.txt"),
        "PETS09-S2L1": _mot_scenes(pets, data / "video/PETS09-S2L1.gt.txt"),
        "cctv, test": labelled_scenes(data / "people/cctv.zip", "test"),
    }
    recall_headings = [f"Recall at {precision:.0%} precision" for precision in PRECISIONS]
    yield ["Pictures", "Detector", *recall_headings, "Average precision", "CPU time"]
    for set_name, scenes in sets.items():
        found: dict[str, list[Floats]] = {name: [] for name in detectors}
        seconds: dict[str, list[float]] = {name: [] for name in detectors}
        for scene in scenes:
            bgr = pixels(cv2.cvtColor(scene.image, cv2.COLOR_RGB2BGR))
            for name, detect in detectors.items():
                found[name].append(detect(bgr))  # this call also warms the caches that the other detector has emptied
                start = time.process_time()
                detect(bgr)
                seconds[name].append(time.process_time() - start)
        for name in detectors:
            curve = precision_recall(found[name], scenes, shortest=0)
            figures = *map(curve.recall_at, PRECISIONS), curve.average_precision()
            yield [set_name, name, *(f"{each:.3f}" for each in figures), f"{1000 * np.median(seconds[name]):.1f} ms"]


def _mot_scenes(video: Path, truth: Path) -> list[Scene]:
    labels = read_labels(truth)
    scenes = []
    with closing(open_video(parse_source(video))) as opened:
        for number, frame in enumerate(opened.frames()):
            if number % _EVERY == 0:
                rows = labels.get(number, NOBODY).rows
                counted = rows[:, SCORE] > 0
                rgb = pixels(cv2.cvtColor(frame.pixels(), cv2.COLOR_BGR2RGB))
                scenes.append(person_scene(rgb, rows[counted, :SCORE], rows[~counted, :SCORE]))
    return scenes
