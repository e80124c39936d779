"""What the product prints in fixed cases, through its public calls alone. tests/recorded/ holds the expected text.

After a change of behaviour that is meant, record again and read the diff: python tests/recording.py DATA_FOLDER
"""

import io
import os
import runpy
import shlex
import sys
import tempfile
from contextlib import contextmanager, redirect_stdout
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
from click.testing import CliRunner
from filming import BLANK, bust, passing, showing, walking, write_video
from PIL import Image
from puppet import ADULT, CHILD, puppet
from visitors import visitors

import edgeage
from edgeage.cli import main

RECORDED = Path(__file__).with_name("recorded")
EXAMPLES = Path(edgeage.__file__).parents[1] / "examples"
PETS = Path("/usr/share/doc/opencv-doc/examples/data/vtest.avi")
CLIPS = (
    "TUD-Stadtmitte.mp4",
    "classroom.mp4",
    "face-demographics-walking.gif",
    "one-by-one-person-detection.mp4",
    "store-aisle.mp4",
    "walking-and-pause.mp4",
)
COMMANDS = """\
estimate photos --at-least 18
estimate photos --csv
estimate photos --people
estimate photos --people --csv
estimate --gait walks --fps 30
estimate --gait walks --csv
watch clip.mp4 --name hall --start-time 2027-02-01T09:00 --tz UTC --line door=320,240,320,0 --zone 0,0,320,240 --db w.db
count --db w.db --by line --groups 0-12,13+
count --db visits.db
count --db visits.db --by day --tz Europe/Paris --line door --direction in --groups 0-12,13+
count --db visits.db --by source --groups 0,18,65 --method soft --csv
count --db visits.db --by zone --since 2026-10-24 --until 2026-10-25 --tz UTC --groups 0,18 --method hard --csv
search --db visits.db --age 6 --top 4 --tz UTC
search --db visits.db --age 65+ --top 4 --zone till --tz UTC
count --db visits.db --line dor
purge --db visits.db --before 2026-10-25 --tz UTC
"""


def regions(width, height):
    return {
        "lines": {"middle": ((width / 2, height), (width / 2, 0)), "slant": ((0, 0.6 * height), (width, 0.8 * height))},
        "zones": {
            "left": ((0, 0), (width / 2, height)),
            "wedge": ((0.4 * width, 0.3 * height), (0.9 * width, 0.5 * height), (0.7 * width, height)),
        },
    }


def print_visits(visits):
    for visit in visits:
        age = f"{'+'.join(visit.cues)} {visit.age.years:.1f} +- {visit.age.std:.1f}" if visit.age else visit.problem
        crossings = [f"{line} {direction} {seconds:.2f}" for line, direction, seconds in visit.crossings]
        dwell = [f"{zone} {seconds:.2f}" for zone, seconds in visit.dwell.items()]
        number = visit.id.rpartition("-")[2]
        print(f"#{number} {visit.start:.2f} to {visit.end:.2f}", age, *crossings, *dwell, sep=", ")


def real_clip(estimator, path):
    with av.open(str(path)) as container:
        decoder = container.streams.video[0].codec_context
        size = decoder.width, decoder.height
    print_visits(estimator.watch(path, **regions(*size)))


def swaying(image):
    """A second of someone who stands, and is not as still as a poster."""
    return [showing((image, 200 + 3 * (step % 4))) for step in range(10)]


def staged(estimator):
    old = bust()
    young = bust("collins")
    scenes = {
        "two who cross": [showing((old, x), (young, 510 - x)) for x in np.linspace(20, 490, 40)],
        "one after another": swaying(old) + [BLANK] * 10 + swaying(young),
        "one in place of another": swaying(old) + swaying(young),
        "one who is hidden": [BLANK if 15 < at < 25 else frame for at, frame in enumerate(passing(4))],
    }
    gate = estimator.gate(18)
    for name, frames in scenes.items():
        print(name)
        tracker = estimator.tracker(**regions(640, 240))
        for number, frame in enumerate(frames):
            people = tracker.update(frame, number / 10)
            if number % 5 == 4:
                print(f"frame {number}:", *(f"{gate(person)} ({gate(person).reason})" for person in people))
        print_visits(tracker.close())
    for name, build in (("an adult walker", ADULT), ("a child walker", CHILD)):
        print(name)
        tracker = estimator.tracker(**regions(640, 240))
        for number, (frame, box, _) in enumerate(walking(build, seconds=5)):
            tracker.update(frame, number / 15, boxes=[box])
        print_visits(tracker.close())


def write_inputs():
    Path("photos").mkdir()
    Image.fromarray(showing((bust(), 20), (bust("collins"), 300))[..., ::-1]).save("photos/two.png")
    Image.fromarray(BLANK).save("photos/nobody.png")
    for name, build in (("adult", ADULT), ("child", CHILD)):
        Path("walks", name).mkdir(parents=True)
        for number, mask in enumerate(puppet(build)):
            Image.fromarray(mask).save(f"walks/{name}/{number}.png")
    frames = passing(image=bust(height=200)) + [BLANK] * 40 + passing(image=bust("collins", 200))[::-1]
    write_video("clip.mp4", frames, codec="mjpeg", pixels="yuvj420p")
    with edgeage.Store("visits.db") as store:
        store.add(visitors(300))


def commands(_estimator):
    write_inputs()
    for command in COMMANDS.splitlines():
        arguments = shlex.split(command)
        if arguments[0] in ("estimate", "watch"):
            arguments += ["--device", "cpu"]
        result = CliRunner().invoke(main, arguments, prog_name="edgeage", catch_exceptions=False)
        print(f"$ edgeage {command}\n{result.output}exit {result.exit_code}")


def programs(estimator):
    """The docs' programs, and the examples."""
    write_inputs()
    gate = estimator.gate(18, false_accept=0.02)
    faces = [face for found in estimator.estimate_many(sorted(Path("photos").iterdir())) for face in found]
    for face in faces:
        print(face.box, face.age.years, face.age.interval(0.9), face.age.prob(18), gate(face))
    for match in edgeage.search(faces, age=(30, 40), top=5):
        print(match.index, match.item.box, match.probability)
    print(edgeage.count(faces, groups=[0, 18, 65, 101]))
    age = estimator.estimate_gait(puppet(CHILD), fps=30, height_m=1.21)
    print(age, age.prob(0, 13), age.synthetic)

    nine = datetime(2027, 2, 1, 9, tzinfo=timezone.utc)
    with edgeage.Store("monday.db") as store:
        for visit in estimator.watch("clip.mp4", start_time=nine, lines={"door": ((320, 240), (320, 0))}, store=store):
            print(visit.start, visit.end, visit.age, visit.crossings, visit.shot)
        for row in store.count(by="hour", line="door", direction="in", groups=[0, 13, 101], tz="Europe/Paris"):
            print(row.key, row.watched, row.counts.expected)
        for match in store.search(age=70, top=5):
            print(match.probability, match.item.source, match.item.started_at)
    for example in ("sign.py", "checkout.py"):
        with patch.object(sys, "argv", [example, "clip.mp4"]):
            runpy.run_path(str(EXAMPLES / example))


@contextmanager
def in_empty_folder():
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)


def printed(case, estimator):
    with in_empty_folder(), redirect_stdout(io.StringIO()) as output:
        case(estimator)
    return output.getvalue()


def clip_case(path):
    return partial(real_clip, path=path.absolute())


MADE_UP = {"staged": staged, "commands": commands, "programs": programs}

if __name__ == "__main__":
    clips = [PETS, *(Path(sys.argv[1], "video", name) for name in CLIPS)]
    for name, case in (MADE_UP | {path.stem: clip_case(path) for path in clips}).items():
        (RECORDED / f"{name}.txt").write_text(printed(case, edgeage.Estimator(device="cpu")))
