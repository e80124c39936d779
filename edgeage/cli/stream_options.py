"""The fields of `StreamConfig` as options, and their values back as a `StreamConfig` for each source."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from functools import partial
from typing import Any

import click

from edgeage.cli.options import Command, with_options
from edgeage.parsing import parse_time
from edgeage.visits.config import Number, Numbers, Setting, Shapes, StreamConfig, Time


def stream_options(command: Command) -> Command:
    return with_options(command, *(_option(name, setting) for name, setting in StreamConfig.settings().items()))


def stream_configs(values: Mapping[str, Any], source_count: int, tz: tzinfo | None) -> list[StreamConfig]:
    """`values` are click's, by name. A time without an offset is in `tz`."""
    keywords: list[dict[str, Any]] = [{} for _ in range(source_count)]
    for name, setting in StreamConfig.settings().items():
        given = values[name] if setting.per_source else [values[name]]
        if len(given) not in (0, 1, source_count):
            flag = _flag(name, setting)
            raise click.UsageError(
                f"{flag} is given {len(given)} times for {source_count} sources; expected once each."
            )
        if isinstance(setting.kind, Time):
            given = [None if text is None else parse_time(text, tz) for text in given]
        if len(given) == 1:
            given = list(given) * source_count
        for source_keywords, value in zip(keywords, given, strict=False):
            source_keywords[name] = value
    return [StreamConfig(**source_keywords) for source_keywords in keywords]


def _flag(name: str, setting: Setting) -> str:
    return setting.flag or "--" + name.replace("_", "-")


def _option(name: str, setting: Setting) -> Callable[[Command], Command]:
    flag = _flag(name, setting)
    details: dict[str, Any] = {"help": setting.help}
    if setting.per_source:
        details |= {"multiple": True, "help": f"{setting.help} Once, or once per source."}
    if isinstance(setting.kind, Number):
        details |= {"type": click.FloatRange(setting.kind.minimum)}
    elif isinstance(setting.kind, Numbers):
        details |= {"metavar": setting.kind.metavar, "type": _parse_numbers}
    elif isinstance(setting.kind, Shapes):
        parse = partial(_parse_shapes, flag.removeprefix("--")) if setting.kind.are_named else _parse_unnamed_shapes
        details |= {"multiple": True, "metavar": setting.kind.metavar, "callback": parse}
    return click.option(flag, name, **details)


def _parse_shapes(noun: str, _context: click.Context, _option: click.Parameter, texts: Sequence[str]) -> dict[str, Any]:
    """From NAME=X1,Y1,X2,Y2,... A shape without a name gets a number."""
    shapes: dict[str, Any] = {}
    for text in texts:
        name, _, coordinates = text.rpartition("=")
        name = name.strip() or f"{noun} {len(shapes) + 1}"
        if name in shapes:
            raise click.BadParameter(f"{name!r} is given twice.")
        shapes[name] = _parse_points(coordinates, text, "NAME=X1,Y1,X2,Y2,...")
    return shapes


def _parse_unnamed_shapes(_context: click.Context, _option: click.Parameter, texts: Sequence[str]) -> list[Any] | None:
    return [_parse_points(text, text, "X1,Y1,X2,Y2,...") for text in texts] or None


def _parse_numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(r"[^\s,;:()\[\]]+", text)]


def _parse_points(coordinates: str, text: str, form: str) -> list[tuple[float, float]]:
    try:
        numbers = _parse_numbers(coordinates)
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not {form} in pixels or fractions of the frame.") from None
