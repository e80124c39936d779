"""The tables of the service's TOML file, as types that msgspec checks. docs/serve.md lists the keys.

Each type's `description` is what an error says was expected. A camera's other keys are those of `StreamConfig`.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from edgeage.backends.choice import DEVICES
from edgeage.face.scan import MIN_FACE_WIDTH
from edgeage.models.manifest import PRECISIONS

SECRET_KEYS = "token", "password", "source"  # their values never appear in an error


def _text(description: str, pattern: str = r"[^\0]+") -> Meta:
    return Meta(pattern=rf"\A(?:{pattern})\Z", description=description)


def _one_of(*choices: str) -> Meta:
    return _text("one of " + ", ".join(f'"{choice}"' for choice in choices), "|".join(choices))


def _between(low: float, high: float, noun: str = "a number") -> Meta:
    return Meta(ge=low, le=high, description=f"{noun} from {low:g} to {high:g}")


_WHOLE = "a whole number"
_HOST_PATTERN = r"[\w.-]+|[0-9a-fA-F]*(:[0-9a-fA-F.]*){2,}"
Host = Annotated[str, _text("a host name or address in quotes, without a scheme or port", _HOST_PATTERN)]
Text = Annotated[str, _text("text in quotes")]
FilePath = Annotated[str, _text("a file's path in quotes")]
ModelName = Annotated[str, _text("a bundled model's name or a folder, in quotes")]
Flag = Annotated[bool, Meta(description="true or false")]
Table = Annotated[dict[str, Any], Meta(description="a table")]


@dataclass(frozen=True)
class TopTable:
    db: FilePath | None = None
    retention_days: Annotated[float, _between(0.01, 36_000)] | None = None
    timezone: Annotated[str, _text('a zone such as "Europe/Paris"')] | None = None
    estimator: Table = field(default_factory=dict)
    http: Table = field(default_factory=dict, repr=False)
    setup: Table = field(default_factory=dict)
    mqtt: Table | None = field(default=None, repr=False)
    camera: Annotated[list[dict[str, Any]], Meta(description="a [[camera]] table for each")] = field(
        default_factory=list, repr=False
    )


@dataclass(frozen=True)
class EstimatorTable:
    """None leaves the choice to `Estimator`."""

    face: ModelName | None = None
    gait: ModelName | None = None
    people: ModelName | None = None
    device: Annotated[str, _one_of("auto", *DEVICES)] | None = None
    precision: Annotated[str, _one_of("auto", *PRECISIONS)] | None = None
    threads: Annotated[int, _between(1, 256, _WHOLE)] | None = None
    min_face: Annotated[float, _between(MIN_FACE_WIDTH, 10_000)] | None = None


@dataclass(frozen=True)
class Http:
    host: Host = "127.0.0.1"
    port: Annotated[int, _between(0, 65_535, _WHOLE)] = 8080
    token: Annotated[str, _text("16 or more ASCII characters without spaces, in quotes", "[!-~]{16,}")] | None = field(
        default=None, repr=False
    )
    max_body_mb: Annotated[float, _between(0.01, 100)] = 32


@dataclass(frozen=True)
class SetupTable:
    enabled: Flag = True
    folders: Annotated[list[FilePath], Meta(description='a list of folders, such as ["/mnt/recorder"]')] = field(
        default_factory=list
    )


@dataclass(frozen=True)
class CameraTable:
    source: Annotated[
        int | Annotated[str, Meta(min_length=1)],
        Meta(description="a camera's number, or a URL, file or pipeline in quotes"),
    ] = field(repr=False)


@dataclass(frozen=True)
class Mqtt:
    host: Host
    port: Annotated[int, _between(1, 65_535, _WHOLE)] | None = None
    role: Annotated[Literal["device", "central"], Meta(description='one of "device", "central"')] = "device"
    username: Text | None = None
    password: Text | None = field(default=None, repr=False)
    device: Text | None = None
    topic: Annotated[str, _text("a topic in quotes, without + or #", r"[^\0+#$][^\0+#]*")] = "edgeage"
    tls: Flag = False
    ca_file: FilePath | None = None
