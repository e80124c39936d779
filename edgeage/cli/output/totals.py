"""How many have crossed each line so far."""

from collections import Counter
from collections.abc import Iterable, Sequence

from edgeage.results import Crossing, Person, Visit

# Someone who is neither seen nor reported for this long was merged into another track, which has their crossings.
_FORGET_SECONDS = 10


class RunningTotals:
    """A crossing counts when it is made. In the end the totals are those of the visits."""

    def __init__(self) -> None:
        self._ended: Counter[tuple[str, str]] = Counter()
        self._open: dict[str, tuple[float, Sequence[Crossing]]] = {}  # by id: when last seen, and the crossings

    def see(self, people: Iterable[Person], t: float) -> None:
        self._open = {key: (seen, made) for key, (seen, made) in self._open.items() if t - seen < _FORGET_SECONDS}
        self._open.update((person.id, (t, person.crossings)) for person in people)

    def end(self, visit: Visit) -> None:
        self._open.pop(visit.id, None)
        self._ended += _counted(visit.crossings)

    def close(self) -> None:
        self._open.clear()

    def captions(self, lines: Iterable[str]) -> list[str]:
        totals = sum((_counted(made) for _, made in self._open.values()), self._ended)
        return [f"{line}: {totals[line, 'in']} in, {totals[line, 'out']} out" for line in lines]


def _counted(crossings: Iterable[Crossing]) -> Counter[tuple[str, str]]:
    return Counter((crossing.line, crossing.direction) for crossing in crossings)
