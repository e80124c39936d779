"""An estimator's models. Each is loaded once, under its own lock, so a slow engine build holds up no other model."""

import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from edgeage.backends.choice import Backend, choose_backend
from edgeage.backends.runner import Runner
from edgeage.face.detector import FaceDetector
from edgeage.face.model import FaceAgeModel
from edgeage.gait.model import GaitAgeModel
from edgeage.models.manifest import BUNDLED, DEFAULT_GAIT_MODEL, DETECTOR, GEI_MODEL, PEOPLE_MODEL, Graph, Model
from edgeage.people.body import BODY_MODEL, BodyAgeModel
from edgeage.people.nets import PersonNets
from edgeage.shutdown import finished_before_exit

Loaded = TypeVar("Loaded")
OpenGraph = Callable[[Graph], Runner]


class Stage(Generic[Loaded]):
    """One model, and the class that runs it."""

    def __init__(
        self, build: Callable[[Model, OpenGraph], Loaded], find: Callable[[], Model], backend: Backend
    ) -> None:
        self._build = build
        self._find = find
        self._backend = backend
        self._loaded: Loaded | None = None
        self._lock = threading.Lock()
        self._process = os.getpid()

    def load(self) -> Loaded:
        """Loads it on the first call. Threads that ask meanwhile wait for that."""
        if self._process != os.getpid():
            self._recover_from_fork()
        return self._load_once() if self._loaded is None else self._loaded

    @finished_before_exit
    def _load_once(self) -> Loaded:
        with self._lock:
            if self._loaded is None:
                model = self._find()
                model.verify()
                self._loaded = self._build(model, self._backend.open)
            return self._loaded

    def _recover_from_fork(self) -> None:
        # Choosing again raises for a GPU, which does not survive a fork. The lock may have been copied while held.
        self._backend = choose_backend(self._backend.device, self._backend.precision)
        self._lock = threading.Lock()
        self._process = os.getpid()


class Stages:
    def __init__(
        self, face: Model, gait: Model, backend: Backend, detector: Model | None = None, people: Model | None = None
    ) -> None:
        self.face_detector = Stage(FaceDetector, lambda: detector or Model(DETECTOR), backend)
        self.face_age = Stage(FaceAgeModel, lambda: face, backend)
        self.people = Stage(PersonNets, lambda: people or Model(PEOPLE_MODEL), backend)
        self.body = Stage(BodyAgeModel, lambda: Model(BODY_MODEL), backend)
        self.gait = Stage(GaitAgeModel, lambda: gait, backend)
        self.gait_energy = self.gait
        if gait.folder == BUNDLED / DEFAULT_GAIT_MODEL:  # it cannot read an energy image, so the bundled GEINet does
            self.gait_energy = Stage(GaitAgeModel, lambda: Model(GEI_MODEL, "gait-age"), backend)
