"""Labelled walks from a user's own videos: the side-on walks of people whose face was aged."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import cycle
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edgeage import Estimator, _native
from edgeage.arrays import Pixels
from edgeage.backends.choice import choose_backend
from edgeage.boxes import Box, FrameSize
from edgeage.cues.walks import MAX_COVERED_SHARE, MIN_INTERVAL_SECONDS, Sample, Walk, WalkFinder, is_whole
from edgeage.errors import InputError
from edgeage.gait.checks import check_gei, check_silhouettes
from edgeage.gait.silhouettes import normalize
from edgeage.media.frame import Video
from edgeage.media.picture import Picture, load_picture
from edgeage.media.sources import Source
from edgeage.media.video import open_video
from edgeage.models.manifest import PEOPLE_MODEL, Model
from edgeage.people.nets import PersonNets
from edgeage.results import Person, Visit
from export import labels
from export.gait.data import LabelledWalk

log = logging.getLogger(__name__)
SOURCE = "video"
# People are dealt out in turn, so that even a few fill each split.
_SPLIT_TURNS = ("train", "val", "train", "test", *6 * ["train"])
_MAX_WALKS_PER_VISIT = 5  # so that someone who paces about does not outweigh the rest


class _Silhouettes:
    """The walks of the people who are in view, by their id. It keeps no picture."""

    def __init__(self, nets: PersonNets, height: int) -> None:
        self._nets = nets
        self._height = height
        self._finders: defaultdict[str, WalkFinder] = defaultdict(WalkFinder)
        self._walks: defaultdict[str, list[Pixels]] = defaultdict(list)

    def observe(self, picture: Picture, t: float, people: list[Person]) -> None:
        boxes = {person.id: Box(*person.box) for person in people}
        for person, box in boxes.items():
            covered = sum(box.overlap(other) for other in boxes.values()) - box.area
            if is_whole(box, FrameSize.of(picture.pixels)) and covered < MAX_COVERED_SHARE * box.area:
                crop = self._nets.crop(picture, np.array(box, np.float32))
                self._keep(person, self._finders[person].add(Sample(t, box, crop, is_mask=False)))

    def take(self, person: str) -> list[Pixels]:
        self._keep(person, self._finders.pop(person, WalkFinder()).end())
        return self._walks.pop(person, [])

    def _keep(self, person: str, walk: Walk | None) -> None:
        if walk is None or len(self._walks[person]) >= _MAX_WALKS_PER_VISIT:
            return
        with suppress(InputError):  # the masks show no side-on walk after all
            silhouettes = normalize(walk.masks(self._nets), self._height)
            check_silhouettes(silhouettes, walk.fps)
            check_gei(_native.gait_energy(silhouettes.frames), lenient=False)
            self._walks[person].append(silhouettes.frames)


def video_walks(paths: Sequence[Path], height: int) -> Iterator[LabelledWalk]:
    """Each visit counts as one person, whose label is the age that edgeage gave them by their face."""
    sources = _distinct_sources(paths)
    estimator = Estimator()
    nets = PersonNets(Model(PEOPLE_MODEL), choose_backend("auto", "auto").open)
    people = enumerate(cycle(_SPLIT_TURNS))
    for source in sources:
        counts = dict.fromkeys(("visits", "with a side-on walk", "also aged by face"), 0)
        with closing(open_video(source)) as video:
            for visit, walks in _visits(video, estimator, _Silhouettes(nets, height)):
                counts["visits"] += 1
                counts["with a side-on walk"] += bool(walks)
                if not walks or visit.age is None or visit.age.cue != "face":
                    continue
                counts["also aged by face"] += 1
                person, split = next(people)
                age = round(visit.age.years)
                for frames in walks:
                    yield LabelledWalk.from_frames(
                        frames, source=SOURCE, split=split, person=f"p{person}", age=age, gender=labels.UNKNOWN
                    )
        log.info("%s: %s", source.name, json.dumps(counts))


def _distinct_sources(paths: Sequence[Path]) -> list[Source]:
    """Opens each file, so that a wrong one is named now and not hours later. A copy would put its people in two
    splits, so it is left out."""
    by_recording: dict[str | None, Source] = {}
    for path in paths:
        source = Source("file", str(path), str(path))
        with closing(open_video(source)) as video:
            by_recording.setdefault(video.recording, source)
    return list(by_recording.values())


def _visits(video: Video, estimator: Estimator, silhouettes: _Silhouettes) -> Iterator[tuple[Visit, list[Pixels]]]:
    tracker = estimator.tracker()
    last_t = -np.inf
    try:
        for frame in tqdm(video.frames(), unit=" frames", disable=None):
            if frame.t - last_t < MIN_INTERVAL_SECONDS:
                continue
            last_t = frame.t
            pixels = frame.pixels()
            silhouettes.observe(load_picture(pixels), frame.t, tracker.update(pixels, frame.t))
            yield from ((visit, silhouettes.take(visit.id)) for visit in tracker.finished())
    except InputError as error:  # a recording that is cut short still holds walks
        log.warning("%s", error)
    yield from ((visit, silhouettes.take(visit.id)) for visit in tracker.close())
