"""A frame with its lines, zones and people drawn on it."""

from collections.abc import Sequence

from PIL import Image, ImageDraw

from edgeage.boxes import FrameSize, Point
from edgeage.cli.output.labels import Labels
from edgeage.cli.output.style import DARK, FAINT, LIGHT, REGION, WITH_AGE, WITHOUT_AGE
from edgeage.cli.output.text import age_caption
from edgeage.results import Person
from edgeage.visits.regions import Line, Regions
from edgeage.visits.stream import split_visit_id

_ZONE_FILL = *REGION, 35
_IGNORED_FILL = *DARK, 150
_GRID_COLOR = *LIGHT, 90
_GRID_STEPS = 10, 20, 50, 100, 200, 500, 1000  # in pixels
_MAX_GRID_CELLS = 14


class Scene:
    """Draws on `image`. Call `finish` last."""

    def __init__(self, image: Image.Image) -> None:
        self._size = FrameSize(*image.size)
        self._pen = ImageDraw.Draw(image, "RGBA")
        self.labels = Labels(self._pen, self._size)

    def add_grid(self) -> None:
        """With its pixel coordinates, for someone who has to type a line's."""
        width, height = self._size
        step = next((step for step in _GRID_STEPS if max(self._size) / step <= _MAX_GRID_CELLS), _GRID_STEPS[-1])
        for x in range(step, width, step):
            self._pen.line([(x, 0), (x, height)], _GRID_COLOR)
            self.labels.add(str(x), Point(x, 0), LIGHT)
        for y in range(step, height, step):
            self._pen.line([(0, y), (width, y)], _GRID_COLOR)
            self.labels.add(str(y), Point(0, y), LIGHT)

    def add_footprints(self, footprints: Sequence[Point]) -> None:
        """In fractions of the frame."""
        for x, y in footprints:
            self._pen.circle((x * self._size.width, y * self._size.height), 2, LIGHT, DARK)

    def add_heading(self, lines: Sequence[str]) -> None:
        for number, text in enumerate(lines, 1):
            self.labels.add(text, Point(0, number * self.labels.line_height), LIGHT)

    def add_regions(self, regions: Regions) -> None:
        for region in regions.ignored:
            self._pen.polygon(region.corners, _IGNORED_FILL, FAINT)
            self.labels.add("ignored", region.corners[0], FAINT)
        for name, zone in regions.zones.items():
            self._pen.polygon(zone.corners, _ZONE_FILL, REGION)
            self.labels.add(name, zone.corners[0], REGION)
        for name, line in regions.lines.items():
            self._add_line(name, line)

    def add_person(self, person: Person, *, with_cues: bool = False) -> None:
        color = WITH_AGE if person.age else WITHOUT_AGE
        x1, y1, x2, y2 = person.box
        self._pen.rectangle((x1, y1, max(x1, x2), max(y1, y2)), outline=color, width=2)
        if person.face:
            self._pen.rectangle(person.face.box, outline=color)
        self.labels.add(person_caption(person, with_cues=with_cues), Point(x1, y1), color)

    def finish(self) -> None:
        self.labels.draw()

    def _add_line(self, name: str, line: Line) -> None:
        """With an arrowhead in its middle that points in."""
        x = (line.start.x + line.end.x) / 2
        y = (line.start.y + line.end.y) / 2
        along_x = (line.end.x - line.start.x) / line.length * self.labels.text_size
        along_y = (line.end.y - line.start.y) / line.length * self.labels.text_size
        tip = x - along_y, y + along_x
        self._pen.line([line.start, line.end], REGION, 2)
        self._pen.polygon([(x + along_x / 2, y + along_y / 2), tip, (x - along_x / 2, y - along_y / 2)], REGION)
        self.labels.add(name, line.start, REGION)
        half = self.labels.line_height / 2
        self.labels.add("in", Point(x - 2 * along_y - half, y + 2 * along_x + half), REGION)


def person_caption(person: Person, *, with_cues: bool) -> str:
    """Short, so that a crowd's labels stay near their boxes: "#3: 34.2 (27 to 44)", or "#4: 13+ by body, door in"."""
    _, number = split_visit_id(person.id)
    age = person.age
    if age is None:
        words = [person.problem or "no age"]
    else:
        text = age.label if age.group else age_caption(age)
        words = [f"{text} by {'+'.join(person.cues)}" if with_cues else text]
    words += [f"{crossing.line} {crossing.direction}" for crossing in person.crossings[-1:]]
    return f"#{number}: {', '.join(words)}"
