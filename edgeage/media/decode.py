"""Image files and PIL images to upright uint8 arrays."""

import io
import os
import re
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from edgeage.arrays import Pixels
from edgeage.errors import InputError
from edgeage.media.picture import check_size

# Pillow's readers by signature. Image.open would apply a process-wide pixel limit that is below ours.
_READERS = {
    rb"\xff\xd8\xff": "Jpeg",
    rb"\x89PNG": "Png",
    rb"RIFF....WEBP": "WebP",
    rb"II[*+]\0|MM\0[*+]": "Tiff",
    rb"BM": "Bmp",
    rb"GIF8": "Gif",
    rb"....ftypavi[fs]": "Avif",
    rb"P[2356]\s": "Ppm",
}
_HEIC = rb"....ftyp(hei|hev|mif1|msf1)"
# From here on OpenCV decodes, in 3 bytes a pixel; going through Pillow takes 10.
_LARGE = 20_000_000
# By EXIF orientation: whether to transpose, then the step along rows and along columns.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def decode(image: object) -> tuple[Pixels, bool]:
    """The pixels, and whether their order is BGR."""
    name = os.fsdecode(image) if isinstance(image, str | os.PathLike) else "The image"
    try:
        if isinstance(image, str | os.PathLike):
            with Path(name).open("rb") as file:
                return _read(file, name)
        if isinstance(image, bytes | bytearray | memoryview):
            return _read(io.BytesIO(image), name)
        if isinstance(image, Image.Image):
            name = getattr(image, "filename", "") or name
            check_size(image.size, name)
            return _from_pillow(image, name), False
    except (InputError, MemoryError):
        raise
    except Exception as error:  # decoders raise all kinds on damaged data
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{name} cannot be opened: {error.strerror}.") from error
        raise InputError(f"{name} is damaged or truncated: {str(error).strip().rstrip('.')}.") from error
    raise InputError(f"The image is a {type(image).__name__}; expected a path, bytes, a PIL image or a uint8 array.")


def _read(file: BinaryIO, name: str) -> tuple[Pixels, bool]:
    start = file.read(16)
    file.seek(0)
    if not start:
        raise InputError(f"{name} is empty (0 bytes).")
    if re.match(_HEIC, start, re.DOTALL):
        import pi_heif

        heif = pi_heif.open_heif(file)
        check_size(heif.size, name)
        return np.asarray(heif), False  # libheif turns it upright
    kind = next((kind for signature, kind in _READERS.items() if re.match(signature, start, re.DOTALL)), None)
    if kind is None:
        raise InputError(f"{name} is not an image; expected JPEG, PNG, WebP, TIFF, BMP, HEIC, AVIF, GIF or PPM.")
    image = getattr(import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")(file)
    check_size(image.size, name)
    if image.width * image.height > _LARGE and image.mode in ("RGB", "RGBA", "L") and kind not in ("Avif", "Gif"):
        return _read_large(file, image), True
    return _from_pillow(image, name), False


def _read_large(file: BinaryIO, header: Image.Image) -> Pixels:
    import cv2

    orientation = 1 if header.format == "TIFF" else _orientation(header)  # TIFF decoders apply their own
    if header.format == "JPEG":  # OpenCV fills a cut JPEG with grey; a small decode finds the cut
        header.draft("L", (1, 1))
        header.load()
    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise ValueError("its pixels cannot be decoded")
    return _upright(np.asarray(pixels), orientation)


def _from_pillow(image: Image.Image, name: str) -> Pixels:
    image.load()
    if image.mode == "F":
        raise InputError(f"{name} has floating-point pixels; expected 8 or 16 bits. Scale it to 0..255.")
    if image.mode.startswith("I"):  # Pillow's conversion would clip 16-bit grey to white
        deep = np.asarray(image).clip(min=0)
        pixels = (deep >> max(int(deep.max()).bit_length() - 8, 0)).astype(np.uint8)
    elif image.mode in ("RGB", "RGBA", "L"):
        pixels = np.asarray(image)
    else:
        pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    return _upright(pixels, _orientation(image))


def _orientation(image: Image.Image) -> int:
    try:
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))  # PNG's override would decode
    except (SyntaxError, ValueError, TypeError):
        return 1  # viewers show a picture with broken EXIF as it is stored


def _upright(pixels: Pixels, orientation: int) -> Pixels:
    """Turns writable pixels in place, a channel at a time, so that a large photo is never held twice."""
    if orientation not in _UPRIGHT:
        return pixels
    transpose, down, across = _UPRIGHT[orientation]
    stored = np.atleast_3d(pixels)
    view = (stored.swapaxes(0, 1) if transpose else stored)[::down, ::across]
    upright = stored.reshape(view.shape) if stored.flags.writeable else np.empty(view.shape, np.uint8)
    for channel in range(view.shape[2]):
        upright[..., channel] = view[..., channel].copy()
    return upright
