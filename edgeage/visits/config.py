"""A stream's settings. Each is declared once, as a field of `StreamConfig`, for Python, the command line and TOML."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime, tzinfo
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from edgeage.errors import InputError
from edgeage.height.known import parse_known_height
from edgeage.people.nets import SHORTEST
from edgeage.times import checked_timezone
from edgeage.visits.regions import Regions, parse_ignored, parse_lines, parse_zones


class Text(NamedTuple):
    expected: str = "some text, without a NUL character"

    def accepts(self, value: Any) -> bool:
        return isinstance(value, str) and bool(value) and "\0" not in value


class Time(NamedTuple):
    expected: str = (
        "a datetime with a zone, such as 2027-01-31T09:00:00+01:00. For local time in Python, add .astimezone()"
    )

    def accepts(self, value: Any) -> bool:
        return isinstance(value, datetime) and value.utcoffset() is not None


class TimeZone(NamedTuple):
    expected: str = 'a zone such as "Europe/Paris"'

    def accepts(self, value: Any) -> bool:
        return checked_timezone(value) is not None


class Number(NamedTuple):
    minimum: float
    expected: str
    maximum: float = sys.float_info.max

    def accepts(self, value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, Real):
            return False
        return self.minimum <= float(value) <= self.maximum


class Numbers(NamedTuple):
    parse: Callable[[Any], object]  # raises an error that says what is wrong
    metavar: str
    expected: str

    def accepts(self, value: Any) -> bool:
        return self.parse(value) is not None


class Shapes(NamedTuple):
    parse: Callable[[Any], object]  # raises an error that names or numbers the shape at fault
    metavar: str
    are_named: bool

    @property
    def expected(self) -> str:
        if self.are_named:
            return "points by name, such as { door = [[0, 300], [640, 300]] }"
        return "a list of regions, such as [[[0, 0], [200, 100]]]"

    def accepts(self, value: Any) -> bool:
        return self.parse(value) is not None


Kind = Text | Time | TimeZone | Number | Numbers | Shapes


class Setting(NamedTuple):
    """What the fronts need to know of a field. Its name is the keyword in Python and the key in TOML."""

    kind: Kind
    help: str
    flag: str | None = None  # on the command line, where it is not the name
    per_source: bool = False  # whether the command line takes a value for each source
    watch_only: bool = False  # it has no meaning where the caller supplies the frames
    file_kind: Number | None = None  # a narrower one for the service's file, where a slip would go unnoticed

    @property
    def in_file(self) -> "Setting":
        return self._replace(kind=self.file_kind or self.kind)

    def holds_shapes(self, value: Any) -> bool:
        """Whether it has the outer form of this setting's shapes, so that an error can name the one at fault."""
        return isinstance(self.kind, Shapes) and isinstance(value, dict if self.kind.are_named else list)

    def check(self, name: str, value: Any) -> None:
        if value is not None and not self.kind.accepts(value):
            raise InputError(f"{name} is {value!r}; expected {self.kind.expected}.")


def _setting(kind: Kind, help: str, **options: Any) -> Any:
    return field(default=None, metadata={"setting": Setting(kind, help, **options)})


@dataclass(frozen=True)
class StreamConfig:
    """The settings of one stream: the keywords of `Estimator.watch` and `Estimator.tracker`.

    Coordinates are pixels of the first upright frame. A shape whose coordinates are all from 0 to 1 is in fractions of
    the frame. Either kind follows the frame when its size changes.

    Attributes:
        lines: Counting lines, as `{name: (a, b)}`. "In" is toward the right of someone who looks from `a` to `b`.
        zones: `{name: corners}`, with the corners of a polygon, or two opposite corners of a rectangle.
        ignore: A list of such polygons or rectangles in which nobody is real, such as a television or a mirror.
        name: The `source` of its visits. By default one from a watch's file name or host, or "frames".
        start_time: The time of the first frame, with a time zone. Without it, a live source uses the computer's
            clock, and a file the time in its name or metadata, if it has one.
        tz: The time zone of the times in files' names, such as "Europe/Paris". By default the computer's.
        fps: Frames tracked a second. By default 10 while anyone walks or shows their face, and down to 4 otherwise.
        min_person: The shortest person to find, in pixels. By default about a tenth of the frame's height.
        known_height: `(x, top, bottom, metres)`: someone's box at one place, and their height in metres.

    Raises:
        EdgeAgeError: A setting is wrong. The message names it.
    """

    lines: Mapping[str, ArrayLike] | None = _setting(
        Shapes(parse_lines, "NAME=X1,Y1,X2,Y2", are_named=True), "A counting line.", flag="--line"
    )
    zones: Mapping[str, ArrayLike] | None = _setting(
        Shapes(parse_zones, "NAME=X1,Y1,...", are_named=True), "A rectangle or polygon.", flag="--zone"
    )
    ignore: Sequence[ArrayLike] | None = _setting(
        Shapes(parse_ignored, "X1,Y1,...", are_named=False),
        "A rectangle or polygon to leave out, such as a television or a mirror.",
    )
    name: str | None = _setting(Text(), "The source's name in visits.", per_source=True)
    start_time: datetime | None = _setting(Time(), "When a file was filmed.", per_source=True)
    tz: str | tzinfo | None = _setting(
        TimeZone(),
        "The zone of --start-time and of times in files' names.  [default: this computer's]",
        watch_only=True,
    )
    fps: float | None = _setting(
        Number(1, "1 or more frames a second", maximum=math.inf),
        "Frames tracked a second.  [default: 4 to 10, as the scene needs]",
        watch_only=True,
        file_kind=Number(1, "1 or more frames a second, and at most 240", maximum=240),
    )
    min_person: float | None = _setting(
        Number(SHORTEST, f"a height of {SHORTEST} pixels or more"),
        "The shortest person to find, in pixels.",
        file_kind=Number(SHORTEST, f"a height of {SHORTEST} pixels or more, and at most 10000", maximum=10_000),
    )
    known_height: ArrayLike | None = _setting(
        Numbers(parse_known_height, "X,TOP,BOTTOM,METRES", "[x, top, bottom, metres], such as [320, 100, 400, 1.75]"),
        "Someone's box at one place, and their height in metres.",
        per_source=True,
    )

    def __post_init__(self) -> None:
        for name, setting in self.settings().items():
            setting.check(name, getattr(self, name))

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        """Returns each field's declaration, by name."""
        return {declared.name: declared.metadata["setting"] for declared in fields(cls)}

    @cached_property
    def regions(self) -> Regions:
        """`lines`, `zones` and `ignore`, as geometry."""
        ignored = () if self.ignore is None else parse_ignored(self.ignore)
        return Regions(parse_lines(self.lines or {}), parse_zones(self.zones or {}), ignored)

    def keywords(self) -> dict[str, Any]:
        """Returns the settings as keywords for `Estimator.watch`."""
        return {name: getattr(self, name) for name in self.settings()}

    def check_for_own_frames(self) -> None:
        """Raises an `EdgeAgeError` for a setting that a `Tracker` would have to ignore."""
        for name, setting in self.settings().items():
            if setting.watch_only and getattr(self, name) is not None:
                raise InputError(f"{name} is for watch; a tracker looks at every frame that it is given.")
