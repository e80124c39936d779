"""Age estimation for Jetson, desktop CUDA and plain CPUs. An age is a distribution over 0 to 100."""

from importlib import import_module
from typing import TYPE_CHECKING

from edgeage.age import Age, AgeGroup, ModelInfo
from edgeage.errors import EdgeAgeError
from edgeage.estimator import Estimator
from edgeage.gate import Gate, Verdict
from edgeage.results import Crossing, Face, Person, Shot, Span, Visit

if TYPE_CHECKING:
    from edgeage.media.frame import Frame
    from edgeage.media.live import Health
    from edgeage.population.counting import Counts, count
    from edgeage.population.ranking import Match, search
    from edgeage.store.filters import Filters
    from edgeage.store.queries import Row
    from edgeage.store.store import Store
    from edgeage.visits.config import StreamConfig
    from edgeage.visits.tracker import Tracker
    from edgeage.visits.watch import Watch

__version__ = "0.3.0"
__all__ = [
    "Age",
    "AgeGroup",
    "Counts",
    "Crossing",
    "EdgeAgeError",
    "Estimator",
    "Face",
    "Filters",
    "Frame",
    "Gate",
    "Health",
    "Match",
    "ModelInfo",
    "Person",
    "Row",
    "Shot",
    "Span",
    "Store",
    "StreamConfig",
    "Tracker",
    "Verdict",
    "Visit",
    "Watch",
    "count",
    "search",
]

# These are imported on first use, so that a photo app loads neither FFmpeg nor SQLite.
_MODULES = {
    "Counts": "population.counting",
    "Filters": "store.filters",
    "Frame": "media.frame",
    "Health": "media.live",
    "Match": "population.ranking",
    "Row": "store.queries",
    "Store": "store.store",
    "StreamConfig": "visits.config",
    "Tracker": "visits.tracker",
    "Watch": "visits.watch",
    "count": "population.counting",
    "search": "population.ranking",
}

if not TYPE_CHECKING:  # a type checker would take any misspelled name for valid

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'edgeage' has no attribute {name!r}")
        value = getattr(import_module(f"edgeage.{_MODULES[name]}"), name)
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})
