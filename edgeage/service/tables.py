"""Checks one TOML table against its schema. An error names the key and what was expected, and repeats no secret."""

import difflib
from dataclasses import fields
from typing import Any, TypeVar, get_type_hints

import msgspec
import msgspec.inspect

from edgeage.errors import InputError
from edgeage.service import schema
from edgeage.visits.config import StreamConfig

Schema = TypeVar("Schema")
_MAX_SHOWN = 60


def _keys_of(*classes: Any) -> list[str]:
    return [field.name for each in classes for field in fields(each)]


_KEYS = {
    "": _keys_of(schema.TopTable),
    "estimator": _keys_of(schema.EstimatorTable),
    "http": _keys_of(schema.Http),
    "setup": _keys_of(schema.SetupTable),
    "camera": _keys_of(schema.CameraTable, StreamConfig),
    "mqtt": _keys_of(schema.Mqtt),
}


class TomlTable:
    """Keys may be in any letter case, with hyphens or underscores. `label` is the table's name in errors."""

    def __init__(self, entries: dict[str, Any], section: str, label: str | None = None) -> None:
        self._prefix = f"{label or section}." if section else ""
        self.entries: dict[str, Any] = {}
        for written, value in entries.items():
            key = written.lower().replace("-", "_")
            if key not in _KEYS[section]:
                known = ", ".join(_KEYS[section])
                raise InputError(f"{self._prefix}{written} is unknown; expected one of {known}.{_hint(key, section)}")
            if key in self.entries:
                raise InputError(f"{self._prefix}{key} is given twice; expected it once.")
            self.entries[key] = value

    def convert(self, kind: type[Schema]) -> Schema:
        """Checks key by key, because msgspec's own messages may quote a value."""
        hints = get_type_hints(kind, include_extras=True)
        described = msgspec.inspect.type_info(kind)
        assert isinstance(described, msgspec.inspect.DataclassType)
        values = {}
        for field in described.fields:
            key = field.name
            if key in self.entries:
                try:
                    values[key] = msgspec.convert(self.entries[key], hints[key])
                except msgspec.ValidationError:
                    raise self._wrong(key, _description(field.type)) from None
            elif field.required:
                raise InputError(f"{self._prefix}{key} is missing; expected {_description(field.type)}.")
        return kind(**values)

    def stream_settings(self) -> dict[str, Any]:
        """Its keys that are fields of `StreamConfig`, by their own checks."""
        values = {}
        for key, declared in StreamConfig.settings().items():
            if key not in self.entries:
                continue
            setting = declared.in_file
            value = self.entries[key]
            try:
                setting.check(key, value)
            except InputError as error:
                if setting.holds_shapes(value) and not _may_be_secret(key, value):
                    raise InputError(f"{self._prefix}{key}: {error}") from None  # which names the shape at fault
                raise self._wrong(key, setting.kind.expected) from None
            values[key] = value
        return values

    def _wrong(self, key: str, expected: str) -> InputError:
        return InputError(f"{self._prefix}{key} is {_shown(key, self.entries[key])}; expected {expected}.")


def _hint(key: str, section: str) -> str:
    homes = [f"[{name}]" if name else "the top of the file" for name, keys in _KEYS.items() if key in keys]
    if homes:
        return f" It belongs under {' or '.join(homes)}."
    similar = difflib.get_close_matches(key, _KEYS[section], 1)
    return f" Did you mean {similar[0]}?" if similar else ""


def _description(described: msgspec.inspect.Type) -> str:
    if isinstance(described, msgspec.inspect.UnionType):  # a described type, or None
        (described,) = (member for member in described.types if isinstance(member, msgspec.inspect.Metadata))
    assert isinstance(described, msgspec.inspect.Metadata)
    assert described.extra_json_schema
    return str(described.extra_json_schema["description"])


def _may_be_secret(key: str, value: Any) -> bool:
    """A URL with a password may be written under any key by mistake."""
    return key in schema.SECRET_KEYS or "@" in str(value)


def _shown(key: str, value: Any) -> str:
    if isinstance(value, list):
        return "a list"
    if isinstance(value, dict):
        return "a table"
    return "wrong" if _may_be_secret(key, value) else repr(value)[:_MAX_SHOWN]
