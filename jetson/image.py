"""Makes an SD card image of the provisioned root."""

import os
from collections.abc import Iterator
from pathlib import Path

from jetson import host
from jetson.boards import Board
from jetson.errors import JetsonError
from jetson.plan import Plan
from jetson.scripts import missing_file_problems, run_script
from jetson.tree import Tree

_CREATOR = "tools/jetson-disk-image-creator.sh"
_BOARDS = ("jetson-orin-nano-devkit", "jetson-orin-nano-devkit-super", "jetson-agx-orin-devkit")
_WORKING_GIGABYTES = 40
_IMAGE_GIGABYTES = 20


def make_image(tree: Tree, board: Board, output: Path, execute: bool) -> None:
    if board.name not in _BOARDS:
        raise JetsonError(
            f"NVIDIA makes no SD image for {board.name}, only for {', '.join(_BOARDS)}. Use `python3 -m jetson flash`."
        )
    output = output.absolute()
    plan = Plan(
        f"Writes an SD card image for {board.name} to {output}.",
        [f"./{_CREATOR}", "-o", str(output), "-b", board.name, "-d", "SD"],
        [
            *missing_file_problems(tree, [_CREATOR]),
            *tree.provisioning_problems(),
            *_output_problems(output),
            *host.machine_problems(),
            *host.flashing_tool_problems(tree),
            *host.partitioner_problems(),
            *host.space_problems(tree.folder, _WORKING_GIGABYTES),
        ],
    )
    if not plan.approve(tree, execute):
        return
    with tree.exclusively():
        tree.batch_mark.unlink(missing_ok=True)
        # The image holds the configuration's secrets: only the one who called sudo may read it.
        output.touch(mode=0o600, exist_ok=False)
        try:
            run_script(tree, plan.command)
        except BaseException:
            output.unlink()
            raise
        os.chown(output, int(os.environ.get("SUDO_UID", -1)), int(os.environ.get("SUDO_GID", -1)))
    print(f"Wrote {output}. Copy it to a card with dd or an image writer.")


def _output_problems(output: Path) -> Iterator[str]:
    if os.path.lexists(output):
        yield f"{output} exists; expected a new file. Remove it, or pass another --output."
    elif not output.parent.is_dir():
        yield f"The folder {output.parent} does not exist. Make it, or pass another --output."
    else:
        yield from host.space_problems(output.parent, _IMAGE_GIGABYTES)
