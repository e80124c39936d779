"""The user's Linux_for_Tegra folder: its release, and how far its root file system has come."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jetson.errors import JetsonError

# As Jetson Linux numbers them.
JETPACK_6 = 36
JETPACK_7 = 39
_FIRST_SUPPORTED = {JETPACK_6: 4, JETPACK_7: 2}
_REQUIRED_FILES = ("flash.sh", "apply_binaries.sh", "nv_tegra/bsp_version")


class Tree:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        _check_folder(self.folder)
        self.branch, self.release = _read_release(self.folder / "nv_tegra/bsp_version")
        self.root = self.folder / "rootfs"
        self.provisioned_mark = self.root / "opt/edgeage/provisioned"
        self.batch_mark = self.folder / "edgeage-batch.json"

    def root_problems(self) -> Iterator[str]:
        unpack = f"sudo tar xpf Tegra_Linux_Sample-Root-Filesystem_*_aarch64.tbz2 -C {self.root}"
        accounts = self.root / "etc/passwd"
        if not accounts.is_file():
            yield f"{self.root} holds no root file system; expected NVIDIA's sample one. Run: {unpack}"
        elif accounts.stat().st_uid != 0:
            yield f"{self.root} belongs to a user; expected root. Empty it, and unpack it with sudo: {unpack}"

    def provisioning_problems(self) -> Iterator[str]:
        if not self.provisioned_mark.exists():
            yield f"{self.root} has no finished edgeage install. Run `sudo python3 -m jetson provision` first."

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """NVIDIA's scripts keep their working files in the tree, so two runs would mix them."""
        handle = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise JetsonError(f"Another run is working on {self.folder}. Wait for it to end.") from None
            yield
        finally:
            os.close(handle)


def _check_folder(folder: Path) -> None:
    if missing := [name for name in _REQUIRED_FILES if not (folder / name).is_file()]:
        what = f"it lacks {', '.join(missing)}" if folder.is_dir() else "there is no such folder"
        inner = folder / "Linux_for_Tegra"
        remedy = (
            f"Pass --l4t {inner}"
            if inner.is_dir()
            else "Unpack NVIDIA's driver package (tar xf Jetson_Linux_*_aarch64.tbz2), and pass the folder it makes"
        )
        raise JetsonError(f"{folder} is no Linux_for_Tegra folder: {what}. {remedy}.")
    # NVIDIA's scripts split this path at spaces and pass it to eval, as root.
    if odd := re.search(r"[^\w/.+@-]", str(folder)):
        raise JetsonError(
            f"The path {str(folder)!r} contains {odd[0]!r}, which NVIDIA's scripts misread. "
            "Move the folder to a path of letters, digits and . _ - + @ only."
        )


def _read_release(file: Path) -> tuple[int, str]:
    found = dict(re.findall(r"^BSP_(BRANCH|MAJOR|MINOR)=(\d+)", file.read_text(errors="replace"), re.MULTILINE))
    if len(found) < 3:
        raise JetsonError(
            f"{file} names no release; expected BSP_BRANCH, BSP_MAJOR and BSP_MINOR. Unpack the driver package again."
        )
    branch = int(found["BRANCH"])
    release = "{BRANCH}.{MAJOR}.{MINOR}".format_map(found)
    if branch not in _FIRST_SUPPORTED or int(found["MAJOR"]) < _FIRST_SUPPORTED[branch]:
        raise JetsonError(
            f"This is Jetson Linux {release}; expected 36.4 or a later 36 (JetPack 6.1+), or 39.2 or a later 39 "
            "(JetPack 7.2). Download one of those from https://developer.nvidia.com/embedded/jetson-linux-archive"
        )
    return branch, release
