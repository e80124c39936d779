"""What devices and a central service say to each other. docs/fleet.md describes the format."""

import json
from dataclasses import replace
from datetime import datetime, timezone
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from edgeage.age import AGES, ModelInfo, checked_tells_apart, implied_tells_apart
from edgeage.arrays import Floats
from edgeage.errors import InputError
from edgeage.provenance import mean_distribution_of
from edgeage.results import Crossing, Visit
from edgeage.store.changes import Changes, Entry, Erasure, Purge, Watched
from edgeage.store.history import Position
from edgeage.store.migration import recording_of
from edgeage.store.replication import Report, Request
from edgeage.store.rows import View
from edgeage.times import checked_timestamp, from_timestamp

FORMAT = 2
MAX_BYTES = 16 << 20
_LOCAL_FIELDS = "file", "shot"  # they point into the device's own disk

_Revision = Annotated[int, Meta(ge=0, lt=1 << 62)]
_Seconds = Annotated[float, Meta(gt=-1e10, lt=1e10)]
_Time = Annotated[float, Meta(ge=-1e12, le=1e12)]
_MeanDistribution = Annotated[list[Annotated[float, Meta(gt=1e-40, le=1)]], Meta(min_length=AGES, max_length=AGES)]


class _Header(Struct):
    format: int


class _Age(Struct):
    probs: list[float]
    cue: str
    model: str
    synthetic: bool
    usual: Annotated[int, Meta(ge=0)]  # an index into the report's `usuals`
    tells_apart: list[int] | None = None


class _Crossing(Struct):
    line: str
    direction: Literal["in", "out"]
    seconds: _Seconds


class _Visit(Struct):
    id: str
    source: str
    start: _Seconds
    end: _Seconds
    started_at: datetime | None
    age: _Age | None
    crossings: list[_Crossing]
    dwell: dict[str, _Seconds]
    cues: tuple[str, ...] = ()
    problem: str | None = None
    height_m: Annotated[float, Meta(gt=0, lt=10)] | None = None
    camera: str | None = None
    watch: str | None = None
    recording: str | None = None
    dated: _Time | None = None


class _View(Struct):
    lines: tuple[str, ...]
    zones: tuple[str, ...]
    blind: tuple[str, ...]


class _Span(Struct):
    id: str
    source: str
    start: datetime
    end: datetime
    live: bool
    camera: str | None = None
    watch: str | None = None
    recording: str | None = None
    view: _View | None = None


class _Erasure(Struct):
    watch: str
    camera: str | None
    times: list[tuple[_Time, _Time]]
    recordings: list[str]
    visits: list[str]
    spans: list[str]


class _Purge(Struct):
    id: str
    source: str | None
    before: _Time


class _ReportFormat1(Struct):
    device: Annotated[str, Meta(min_length=1)]
    after: _Revision
    through: _Revision
    visits: list[_Visit]
    usuals: list[_MeanDistribution]
    watched: list[_Span]


class _Report(_ReportFormat1):
    epoch: str
    epochs: list[tuple[str, _Revision]]
    erasures: list[_Erasure]
    purge_digest: str
    purges: list[_Purge]


class _Request(Struct):
    format: Literal[2]
    device: str
    known: dict[str, _Revision]
    purges: list[_Purge] | None


def encode_report(device: str, report: Report) -> bytes:
    """A visit goes as its `to_dict()`, which other subscribers may read too."""
    changes = report.changes
    mean_distributions: dict[bytes, int] = {}  # each is sent once
    visits = []
    for visit, camera, watch, dated in changes.entries:
        entry = {name: value for name, value in visit.to_dict().items() if name not in _LOCAL_FIELDS}
        entry.update(camera=camera, watch=watch, recording=visit.recording)
        if visit.started_at is None:
            entry["dated"] = dated
        if visit.age:
            model = visit.age.model_info
            mean = mean_distribution_of(model).tobytes()
            entry["age"]["usual"] = mean_distributions.setdefault(mean, len(mean_distributions))
            entry["age"]["tells_apart"] = model.tells_apart
        visits.append(entry)
    message = {
        "format": FORMAT,
        "device": device,
        "epoch": report.after.epoch,
        "after": report.after.revision,
        "through": changes.revision,
        "epochs": report.epochs,
        "visits": visits,
        "usuals": [np.frombuffer(mean, np.float32).tolist() for mean in mean_distributions],
        "watched": [_span_entry(span) for span in changes.spans],
        "erasures": [erasure._asdict() for erasure in changes.erasures],
        "purge_digest": report.purge_digest,
        "purges": [purge._asdict() for purge in report.purges],
    }
    return json.dumps(message, separators=(",", ":"), allow_nan=False).encode()


def decode_report(payload: bytes) -> tuple[str, Report]:
    """The device's name, and its report of either format. Sources and cameras get that name in front."""
    try:
        if len(payload) > MAX_BYTES:
            raise ValueError("it is too long")
        content = json.loads(payload)  # unlike msgspec's parser, it takes the escapes in a file's name that is not text
        found_format = msgspec.convert(content, _Header).format
        if found_format not in (1, FORMAT):
            raise ValueError(f"it has format {found_format}, not {FORMAT}. Upgrade edgeage here")
        message = msgspec.convert(content, _Report if found_format == FORMAT else _ReportFormat1)
        return message.device, _report(message)
    except (msgspec.ValidationError, ValueError, IndexError, RecursionError) as error:
        raise InputError(f"it is no report of visits ({type(error).__name__}: {error!s:.200})") from error


def encode_request(device: str, report: Report, request: Request) -> bytes:
    """In the format of the report that it answers."""
    if report.purge_digest is None:
        (revision,) = request.known.values()
        return msgspec.json.encode(revision)
    purges = None if request.purges is None else [purge._asdict() for purge in request.purges]
    return json.dumps({"format": FORMAT, "device": device, "known": request.known, "purges": purges}).encode()


def decode_request(payload: bytes) -> tuple[str, Request]:
    """The name of the device that it is for, since copies of a store share a topic."""
    try:
        message = msgspec.convert(json.loads(payload), _Request)
    except (msgspec.ValidationError, ValueError, RecursionError) as error:
        raise InputError(f"it is no request of format {FORMAT} ({error!s:.200})") from error
    return message.device, Request(message.known, None if message.purges is None else _purges(message.purges))


def _report(message: _ReportFormat1) -> Report:
    device = message.device
    mean_distributions = np.array(message.usuals, np.float32)
    entries = [_entry(visit, device, mean_distributions) for visit in message.visits]
    spans = [_watched(span, device) for span in message.watched]
    if not isinstance(message, _Report):
        # With these, what is watched again after the device's upgrade replaces what it sent before.
        entries = [_entry_format_1(entry) for entry in entries]
        spans = [span._replace(recording=None if span.live else recording_of(span.id)) for span in spans]
        return Report(Position("", message.after), [], Changes([], entries, spans, message.through), None)

    epochs = [Position(*each) for each in message.epochs]
    if message.through != (epochs[-1].revision if epochs else message.after):
        raise ValueError("its epochs do not end where it does")
    erasures = [
        Erasure(
            each.watch, each.camera and f"{device}/{each.camera}", each.times, each.recordings, each.visits, each.spans
        )
        for each in message.erasures
    ]
    changes = Changes(erasures, entries, spans, message.through)
    after = Position(message.epoch, message.after)
    return Report(after, epochs, changes, message.purge_digest, _purges(message.purges))


def _entry_format_1(entry: Entry) -> Entry:
    return Entry(replace(entry.visit, recording=recording_of(entry.visit.id)), camera=entry.visit.source)


def _purges(purges: list[_Purge]) -> list[Purge]:
    return [Purge(each.id, each.source, each.before) for each in purges]


def _span_entry(span: Watched) -> dict[str, Any]:
    start, end = (from_timestamp(moment, timezone.utc).isoformat() for moment in (span.start, span.end))
    return {**span._asdict(), "start": start, "end": end, "view": span.view and span.view._asdict()}


def _watched(span: _Span, device: str) -> Watched:
    return Watched(
        id=span.id,
        source=f"{device}/{span.source}",
        start=checked_timestamp(span.start, "A span's start"),
        end=checked_timestamp(span.end, "A span's end"),
        live=span.live,
        camera=f"{device}/{span.camera or span.source}",
        watch=span.watch,
        recording=span.recording,
        view=View(span.view.lines, span.view.zones, span.view.blind) if span.view else None,
    )


def _entry(sent: _Visit, device: str, mean_distributions: Floats) -> Entry:
    age = None
    if sent.age:
        tells_apart = checked_tells_apart(sent.age.tells_apart) or implied_tells_apart(sent.age.cue, sent.age.synthetic)
        mean = mean_distributions[sent.age.usual]
        model = ModelInfo(sent.age.cue, sent.age.model, sent.age.synthetic, tells_apart, mean)
        age = model.age(np.array(sent.age.probs, np.float32))
    if sent.started_at:
        checked_timestamp(sent.started_at, "started_at")
    visit = Visit(
        id=sent.id,
        source=f"{device}/{sent.source}",
        start=sent.start,
        end=sent.end,
        age=age,
        started_at=sent.started_at,
        crossings=tuple(Crossing(one.line, one.direction, one.seconds) for one in sent.crossings),
        dwell=sent.dwell,
        recording=sent.recording,
        cues=sent.cues,
        problem=sent.problem,
        height_m=sent.height_m,
    )
    return Entry(visit, sent.camera and f"{device}/{sent.camera}", sent.watch, sent.dated)
