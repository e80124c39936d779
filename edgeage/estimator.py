"""The public calls."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from edgeage.age import Age
from edgeage.backends.choice import choose_backend
from edgeage.batching import batches
from edgeage.boxes import FrameSize, checked_boxes
from edgeage.errors import InputError
from edgeage.face.model import AlignedFaces
from edgeage.face.scan import MIN_FACE_WIDTH
from edgeage.gate import DEFAULT_FALSE_ACCEPT, Gate
from edgeage.media.picture import ImageLike, load_picture
from edgeage.models.manifest import BUNDLED, DEFAULT_FACE_MODEL, DEFAULT_GAIT_MODEL, DETECTOR, PEOPLE_MODEL, Model
from edgeage.results import Face, Person
from edgeage.shutdown import finished_before_exit
from edgeage.stages import Stages
from edgeage.times import checked_timezone

if TYPE_CHECKING:  # a photo app starts sooner without the video path
    from edgeage.media.footage import FootageLike
    from edgeage.store.store import Store
    from edgeage.visits.tracker import Tracker
    from edgeage.visits.watch import Watch

Use = Literal["photos", "people", "video", "gait", "gei"]
_MAX_DEFAULT_THREADS = 4
_BLANK_SIDE = 64
_BLANK = np.zeros((_BLANK_SIDE, _BLANK_SIDE, 3), np.uint8)


class Estimator:
    """Estimates ages in photos, video and walks. It is safe to share between threads, and pickles by its settings.

    Each model is loaded on first use, or by `warmup`.

    Args:
        face: The face age model: a bundled name, or a model folder.
        gait: The gait age model: a bundled name, or a model folder.
        detector: The face detector: a model folder.
        people: The person detector and segmenter: a model folder.
        device: "tensorrt", "cuda", "cpu", or "auto" for the best that works.
        precision: "fp32", "fp16", "int8", or "auto" for the device's default.
        threads: How many files `estimate_many` and `estimate_crops` work on at once. By default one per core, up to 4.
        min_face: The narrowest face to find, in pixels. By default 40, and less in small images.

    Raises:
        EdgeAgeError: A setting is wrong, a model folder cannot be read, or the named device is not available.
    """

    def __init__(
        self,
        face: str | os.PathLike[str] = DEFAULT_FACE_MODEL,
        gait: str | os.PathLike[str] = DEFAULT_GAIT_MODEL,
        *,
        detector: str | os.PathLike[str] = DETECTOR,
        people: str | os.PathLike[str] = PEOPLE_MODEL,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        min_face: float | None = None,
    ) -> None:
        if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
            raise InputError(f"threads is {threads!r}; expected a whole number, 1 or more.")
        self._min_face = _checked_min_face(min_face)
        self._threads = int(threads or min(os.cpu_count() or 1, _MAX_DEFAULT_THREADS))
        self._face_model = Model(face, "face-age")
        gait_model = Model(gait, "gait-age")
        detector_model = Model(detector, "face-detector")
        people_model = Model(people, "person-detector")
        self._backend = choose_backend(device, precision)
        self._stages = Stages(self._face_model, gait_model, self._backend, detector_model, people_model)
        self._settings: dict[str, Any] = {
            "face": _portable(self._face_model),
            "gait": _portable(gait_model),
            "detector": _portable(detector_model),
            "people": _portable(people_model),
            "device": device,
            "precision": precision,
            "threads": threads,
            "min_face": min_face,
        }

    @property
    def device(self) -> str:
        """Where the nets run: "tensorrt", "cuda" or "cpu"."""
        return self._backend.device

    @property
    def device_reason(self) -> str:
        """Why `device` was chosen."""
        return self._backend.reason

    @property
    def precision(self) -> str:
        """That of the nets: "fp32", "fp16" or "int8"."""
        return self._backend.precision

    @property
    def threads(self) -> int:
        """How many files `estimate_many` and `estimate_crops` work on at once."""
        return self._threads

    def warmup(self, *uses: Use) -> None:
        """Loads the models for these uses and no others, and builds any missing engines, now and not on first use.

        Args:
            *uses: "photos" for `estimate`, `estimate_many` and `estimate_crops`, which is the default; "people" for
                `estimate_people`; "video" for `watch` and `tracker`; "gait" for `estimate_gait` on silhouettes; "gei"
                for it on energy images.

        Raises:
            EdgeAgeError: A use is unknown, a model is damaged, or the device cannot run it.
        """
        loaders: dict[Use, Callable[[], object]] = {
            "photos": self._estimate_blank,
            "people": lambda: self.estimate_people(_BLANK),
            "video": self.tracker,
            "gait": self._stages.gait.load,
            "gei": self._stages.gait_energy.load,
        }
        for use in uses:
            if use not in tuple(loaders):
                raise InputError(f"The use is {use!r}; expected one of {', '.join(loaders)}.")
        for use in uses or ("photos",):
            loaders[use]()

    @finished_before_exit
    def estimate(
        self, image: ImageLike, *, color: str = "bgr", boxes: ArrayLike | None = None, min_face: float | None = None
    ) -> list[Face]:
        """Finds the faces in an image, and estimates their ages.

        Args:
            image: A path, a file's bytes, a PIL image, or a uint8 array of (H, W), (H, W, 3) or (H, W, 4).
            color: An array's channel order: "bgr" or "rgb".
            boxes: Rows of (x1, y1, x2, y2) from your own face detector. Ours then does not search.
            min_face: The narrowest face to find, in pixels, for this call.

        Returns:
            The faces, largest first; with `boxes`, one for each box in the order given. A face that cannot be judged
            has no `age`, and its `problem` says why.

        Raises:
            EdgeAgeError: The image cannot be read, or an argument is wrong.
        """
        aligned = self._find_faces(image, color, min_face) if boxes is None else self._align_boxes(image, color, boxes)
        (faces,) = self._stages.face_age.load().predict([aligned])
        return faces

    @overload
    def estimate_many(
        self,
        images: Iterable[ImageLike],
        *,
        color: str = ...,
        min_face: float | None = ...,
        return_errors: Literal[False] = ...,
    ) -> Iterator[list[Face]]: ...

    @overload
    def estimate_many(
        self, images: Iterable[ImageLike], *, color: str = ..., min_face: float | None = ..., return_errors: bool
    ) -> Iterator[list[Face] | InputError]: ...

    def estimate_many(
        self,
        images: Iterable[ImageLike],
        *,
        color: str = "bgr",
        min_face: float | None = None,
        return_errors: bool = False,
    ) -> Iterator[list[Face] | InputError]:
        """As `estimate`, for many images. It works in batches and reads ahead, so it does not suit a live camera.

        Args:
            images: Anything that `estimate` takes, from a list or a generator.
            color: The arrays' channel order: "bgr" or "rgb".
            min_face: The narrowest face to find, in pixels, for this call.
            return_errors: Yield a bad image's error in place of its faces, and go on.

        Returns:
            A lazy iterator over each image's faces, in order.

        Raises:
            EdgeAgeError: An argument is wrong; or, when its turn comes, an image cannot be read.
        """
        find = partial(self._find_faces, color=color, min_face=_checked_min_face(min_face))
        return self._predict_all(find, _checked_many(images), return_errors=return_errors)

    def estimate_crops(self, crops: Iterable[ImageLike], *, color: str = "bgr") -> list[Face]:
        """Estimates the age in images that are each cropped tightly to one face.

        Args:
            crops: Anything that `estimate` takes, of any size.
            color: The arrays' channel order: "bgr" or "rgb".

        Returns:
            One face for each crop, in order.

        Raises:
            EdgeAgeError: A crop cannot be read, or an argument is wrong.
        """
        results = self._predict_all(partial(self._align_crop, color=color), _checked_many(crops), return_errors=False)
        return [face for faces in results if isinstance(faces, list) for face in faces]

    @finished_before_exit
    def estimate_people(self, image: ImageLike, *, color: str = "bgr", boxes: ArrayLike | None = None) -> list[Person]:
        """Finds the people in an image, and estimates their ages with or without a face.

        Args:
            image: Anything that `estimate` takes.
            color: An array's channel order: "bgr" or "rgb".
            boxes: Rows of (x1, y1, x2, y2) from your own person detector. Ours then does not search.

        Returns:
            The people, largest first, and then the faces that have no body; with `boxes`, one for each box in the
            order given. Someone whom no cue can judge has no `age`, and their `problem` says why.

        Raises:
            EdgeAgeError: The image cannot be read, or an argument is wrong.
        """
        from edgeage.photo_people import find_bodies, people_in

        picture = load_picture(image, color)
        if boxes is None:
            bodies = find_bodies(self._stages.people.load(), picture)
        else:
            bodies = checked_boxes(boxes, FrameSize.of(picture.pixels))
        faces = self.estimate(picture.pixels, color="bgr" if picture.bgr else "rgb")
        return people_in(picture, bodies, faces, self._stages.body.load(), lone_faces=boxes is None)

    @finished_before_exit
    def estimate_gait(
        self,
        silhouettes: Iterable[ArrayLike] | None = None,
        *,
        gei: ArrayLike | None = None,
        fps: float | None = None,
        height_m: float | None = None,
    ) -> Age:
        """Estimates the age of one person who walks across the view.

        Args:
            silhouettes: A mask for each frame, in order, as bool or uint8 and of any size.
            gei: A gait energy image, in place of `silhouettes`.
            fps: The masks' frame rate, which lets cadence count.
            height_m: The walker's height in metres, which then counts too.

        Returns:
            The walker's age. The bundled models tell only child from adult.

        Raises:
            EdgeAgeError: The input does not show one whole person walking side-on, or an argument is wrong.
        """
        if silhouettes is not None and gei is None:
            return self._stages.gait.load().predict(silhouettes, fps, height_m)
        if gei is None or silhouettes is not None or fps is not None:
            raise InputError("Expected either silhouettes, or gei= without fps=, as one image shows no cadence.")
        return self._stages.gait_energy.load().predict_gei(gei, height_m)

    def gate(self, limit: int, false_accept: float = DEFAULT_FALSE_ACCEPT) -> Gate:
        """Makes a check that someone is old enough. It detects no spoofs.

        Args:
            limit: The youngest age that may pass, in whole years.
            false_accept: The largest share of people in the five years below `limit` who may pass.

        Returns:
            A gate to call with a `Face` or a tracked `Person`.

        Raises:
            EdgeAgeError: An argument is wrong, or the model was checked on too few people to show that rate.
        """
        return Gate(self._face_model, limit, false_accept)

    def tracker(self, **settings: Any) -> "Tracker":
        """Makes a tracker for frames that you supply, and loads its models. Each stream needs its own.

        Args:
            **settings: The fields of `StreamConfig`, such as `name`, `start_time`, `lines`, `zones` and `min_person`;
                but not `fps`, as you choose the frames.

        Returns:
            A tracker that has seen no frame yet.

        Raises:
            EdgeAgeError: A setting is wrong, or a model cannot be loaded.
        """
        from edgeage.visits.config import StreamConfig
        from edgeage.visits.stream import Stream
        from edgeage.wiring import new_tracker

        config = StreamConfig(**settings)
        config.check_for_own_frames()
        return new_tracker(self._stages, self._min_face, config, Stream.of_frames(config))

    def watch(
        self, source: "FootageLike", *, store: "Store | None" = None, retry: bool = False, **settings: Any
    ) -> "Watch":
        """Loads the models, and opens a video source to follow the people in it.

        Args:
            source: A file; a list of one camera's files; a folder of recordings; a camera's number or device; a URL;
                "csi://0"; or a GStreamer pipeline.
            store: Gets each visit before you do, and the times that were watched.
            retry: Keep trying a live source that is not there at first. One that is lost later is always tried again.
            **settings: The fields of `StreamConfig`, such as `name`, `start_time`, `lines`, `zones`, `fps` and
                `min_person`.

        Returns:
            An iterator over the visits, each as it ends. It is also a context manager.

        Raises:
            EdgeAgeError: A setting is wrong, a model cannot be loaded, or the source cannot be opened.
        """
        from edgeage.media.footage import find_footage
        from edgeage.store.recorder import Recorder
        from edgeage.visits.config import StreamConfig
        from edgeage.visits.watch import Watch
        from edgeage.wiring import new_tracker

        config = StreamConfig(**settings)
        found = find_footage(source, checked_timezone(config.tz), one_camera=bool(config.name or config.start_time))
        self.tracker()  # loads the models now, because an open camera would not wait for them
        new_sink = None if store is None else partial(Recorder, store)
        return Watch(found, config, partial(new_tracker, self._stages, self._min_face), new_sink, retry=retry)

    def _estimate_blank(self) -> None:
        """Also runs each net, because a first run allocates its buffers."""
        self.estimate(_BLANK)
        self.estimate(_BLANK, boxes=[(0, 0, _BLANK_SIDE, _BLANK_SIDE)])

    @finished_before_exit
    def _find_faces(self, image: ImageLike, color: str, min_face: float | None) -> AlignedFaces:
        detector = self._stages.face_detector.load()
        picture = load_picture(image, color)
        faces = detector.detect(picture, _checked_min_face(min_face) or self._min_face)
        return self._stages.face_age.load().align(picture, faces)

    def _align_boxes(self, image: ImageLike, color: str, boxes: ArrayLike) -> AlignedFaces:
        detector = self._stages.face_detector.load()
        picture = load_picture(image, color)
        faces = detector.describe(picture, checked_boxes(boxes, FrameSize.of(picture.pixels)))
        return self._stages.face_age.load().align(picture, faces)

    @finished_before_exit
    def _align_crop(self, crop: ImageLike, color: str) -> AlignedFaces:
        detector = self._stages.face_detector.load()
        picture = load_picture(crop, color)
        return self._stages.face_age.load().align(picture, detector.describe_crop(picture))

    def _predict_all(
        self, align: Callable[[ImageLike], AlignedFaces], images: Iterable[ImageLike], *, return_errors: bool
    ) -> Iterator[list[Face] | InputError]:
        self._stages.face_detector.load()
        predict = finished_before_exit(self._stages.face_age.load().predict)
        for batch in batches(align, images, self._threads):
            readable = [item for item in batch if not isinstance(item, InputError)]
            predicted = iter(predict(readable) if readable else ())
            for item in batch:
                if not isinstance(item, InputError):
                    yield next(predicted)
                elif return_errors:
                    yield item
                else:
                    raise item

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Estimator, **self._settings), ()

    def __repr__(self) -> str:
        return f"Estimator(face={self._face_model.name!r}, device={self.device!r}, precision={self.precision!r})"


def _portable(model: Model) -> str | Path:
    """How another process finds the model, whatever its working folder and wherever edgeage is installed there."""
    return model.folder.name if model.folder.parent == BUNDLED else model.folder


def _checked_min_face(min_face: float | None) -> float | None:
    if min_face is not None and not (isinstance(min_face, Real) and MIN_FACE_WIDTH <= min_face < math.inf):
        raise InputError(f"min_face is {min_face!r}; expected a width of {MIN_FACE_WIDTH} pixels or more.")
    return min_face


def _checked_many(images: Iterable[ImageLike]) -> Iterable[ImageLike]:
    is_one_image = isinstance(images, str | bytes | bytearray) or not isinstance(images, Iterable)
    if isinstance(images, np.ndarray):  # a stack of grey images has three axes too, but a longer last one
        is_one_image = images.ndim == 2 or (images.ndim == 3 and images.shape[-1] <= 4)
    if is_one_image:
        raise InputError(f"Got one {type(images).__name__}; expected several images. Put a single image in a list.")
    return images
