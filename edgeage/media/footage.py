"""Sorts what a caller wants watched by camera: one live source, or a camera's files in the order of their times."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeAlias

from edgeage.errors import InputError
from edgeage.media.container import Header, read_header
from edgeage.media.dating import folder_without_dates, in_zone, read_creation_time, read_name
from edgeage.media.folders import files_under, is_folder
from edgeage.media.sources import VIDEO_SUFFIXES, Source, SourceLike, parse_source

SLACK_SECONDS = 2.0  # names hold whole seconds, and a recorder cuts at a key frame
_COPY_MARK = re.compile(r"( - Copy| copy)?( ?\(\d+\))?$")


class Clip(NamedTuple):
    source: Source
    started: datetime | None = None
    salt: str = ""  # from a name that says its camera and time, so that equal bytes need not be the same footage
    uncertain_seconds: float = 0  # it may have started this much later, as when its name has no seconds


@dataclass(frozen=True)
class Footage:
    """One camera's. Nothing in `name` or `camera` tells of a folder or a secret."""

    clips: tuple[Clip, ...]
    name: str  # for its visits, unless the user gives one
    camera: str  # tells it from other unnamed footage of the same time
    shares_name: bool = False  # other cameras were found with it, so a user's name for all of them is only a prefix

    @property
    def source(self) -> Source:
        return self.clips[0].source


FootageLike: TypeAlias = "SourceLike | Sequence[SourceLike] | Footage"


class Found(NamedTuple):
    cameras: list[Footage]
    errors: list[InputError]  # of folders that cannot be listed, or hold no video


def find_footage(source: FootageLike, tz: tzinfo | None, *, one_camera: bool, skipped: Path | None = None) -> Found:
    """With `one_camera`, files that do not say when they were filmed follow each other. A list always means that."""
    if isinstance(source, Footage):
        return Found([source], [])
    if isinstance(source, list | tuple):
        sources = [parse_source(item) for item in source]
        if not sources or any(item.kind != "file" or is_folder(item.address) for item in sources):
            raise InputError("The list is empty, or holds a folder, URL or camera; expected one camera's files.")
        files = [_File(item, tz) for item in sources]
        if all(file.started for file in files) and _overlap(files):
            if all(file.named_time for file in files):
                return Found(_by_camera(files, join_undated=True), [])
            _keep_only_the_first_time(files)  # some cameras give each chapter the time of the first
        return Found([_footage(files)], [])
    parsed = parse_source(source)  # type: ignore[arg-type]
    if parsed.kind != "file":
        return Found([Footage((Clip(parsed),), parsed.name, parsed.name)], [])
    return sort_files([parsed], tz, one_camera=one_camera, skipped=skipped)


def sort_files(sources: Sequence[Source], tz: tzinfo | None, *, one_camera: bool, skipped: Path | None = None) -> Found:
    """For files and folders. `skipped` is a folder to leave out."""
    files = []
    errors = []
    for source in sources:
        if not is_folder(source.address):
            files.append(_File(source, tz))
            continue
        entries = list(files_under(Path(source.address), VIDEO_SUFFIXES, "videos", skipped))
        errors += [entry.error for entry in entries if entry.error]
        paths = sorted((str(entry.path) for entry in entries if not entry.error), key=_as_people_count)
        files += [_File(Source("file", path, path), tz) for path in paths]
    return Found(_by_camera(files, join_undated=one_camera), errors)


class _File:
    def __init__(self, source: Source, tz: tzinfo | None) -> None:
        self.source = source
        self.path = Path(source.address)
        self.label, self.named_time, self.has_seconds = read_name(self.path)
        self.tz = tz
        moment = self.named_time or read_creation_time(self.header.metadata)
        self.started = in_zone(moment, tz) if moment else None

    @cached_property
    def header(self) -> Header:
        return read_header(self.source)

    @cached_property
    def folder(self) -> str:
        return folder_without_dates(self.path)

    @property
    def start(self) -> float:
        assert self.started
        return self.started.timestamp()

    def as_clip(self) -> Clip:
        salt = _digest(_COPY_MARK.sub("", self.path.stem)) if self.named_time else ""
        return Clip(self.source, self.started, salt, 0 if self.has_seconds else 60)

    @property
    def family(self) -> str:
        """Its label without a counter. Beside a time, one or two digits are rather the number of a camera."""
        counter = r"[-_ .]*(?<!\d)\d{3,}$" if self.named_time else r"[-_ .(]*\d+\)?$"
        return re.sub(counter, "", self.label)


def _by_camera(files: list[_File], *, join_undated: bool) -> list[Footage]:
    groups: list[list[_File]] = []
    dated = [file for file in files if file.started]
    for group in _grouped(dated, lambda file: (file.folder, file.family)):
        # What looked like a counter or an hour is a camera's number if its files overlap.
        for same_label in _apart_if_overlapping(group, lambda file: file.label):
            groups += _apart_if_overlapping(same_label, _folder_by_number)
    undated = [file for file in files if not file.started]
    if join_undated and undated:
        groups.append(undated)
    else:
        groups += [[file] for file in undated]

    cameras = [_footage(group) for group in groups]
    uses = Counter(camera.name for camera in cameras)
    several = sum(bool(camera.clips[0].started) for camera in cameras) > 1
    return [
        replace(
            camera,
            name=camera.name if uses[camera.name] == 1 else _marked(camera.name, camera.camera),
            shares_name=several,
        )
        for camera in cameras
    ]


def _folder_by_number(file: _File) -> str:
    name = file.path.absolute().parent.name
    return name if re.fullmatch(r"\d\d", name) else ""


def _grouped(files: Iterable[_File], key: Callable[[_File], Hashable]) -> list[list[_File]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return list(groups.values())


def _apart_if_overlapping(files: list[_File], key: Callable[[_File], Hashable]) -> list[list[_File]]:
    groups = _grouped(files, key)
    return groups if len(groups) > 1 and _overlap(files) else [files]


def _overlap(files: list[_File]) -> bool:
    """Whether one file's middle has not passed when the next begins. One camera's may overlap a little."""
    in_order = sorted(files, key=lambda file: file.start)
    return any(second.start <= first.start + first.header.seconds / 2 for first, second in pairwise(in_order))


def _footage(files: list[_File]) -> Footage:
    if all(file.started for file in files):
        _mend_repeated_hour(files)
        files = sorted(files, key=lambda file: file.start)
        if _are_numbered(files):
            for file in files:
                file.started = None
    else:
        _keep_only_the_first_time(files)
    first = files[0]
    camera = _digest(first.folder, _folder_by_number(first), first.label)
    if len({file.label for file in files}) > 1:
        name = first.family
    else:
        name = first.label if first.named_time else Path(first.source.name).name
    return Footage(tuple(file.as_clip() for file in files), name or _marked("recording", camera), camera)


def _keep_only_the_first_time(files: list[_File]) -> None:
    """The others follow it in the order given."""
    for file in files[1:]:
        file.started = None


def _are_numbered(files: list[_File]) -> bool:
    """Whether _0001 and _0002 after a date cannot be times, as the first file would outlast the second's minute."""
    return any(
        not first.has_seconds and second.start - first.start == 60 and first.header.seconds > 120 + SLACK_SECONDS
        for first, second in pairwise(files)
    )


def _mend_repeated_hour(files: list[_File]) -> None:
    """When clocks go back, the names of one hour come twice. The order in which the files were written tells which."""
    latest = None
    ambiguous = [
        (file, file.named_time)
        for file in files
        if file.named_time and in_zone(file.named_time, file.tz, repeated=True).timestamp() > file.start
    ]
    for file, named_time in sorted(ambiguous, key=lambda pair: pair[0].header.written):
        same_night = latest is not None and latest.date() == named_time.date()
        if latest and same_night and named_time <= latest:
            file.started = in_zone(named_time, file.tz, repeated=True)
            latest = datetime.combine(named_time.date(), datetime.max.time())  # all that follow are repeats too
        else:
            latest = named_time


def _digest(*texts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()[:16]


def _marked(name: str, camera: str) -> str:
    return f"{name} #{camera[:4]}"


def _as_people_count(path: str) -> str:
    """So that part 9 comes before part 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)
