"""Writes the provisioned root to one board, or to batches of boards."""

import json
from collections.abc import Iterator

from jetson import host
from jetson.flash_commands import Target, files_named
from jetson.plan import Plan
from jetson.recovery import recovery_problems, waiting_products
from jetson.scripts import missing_file_problems, run_script
from jetson.tree import Tree

_ONE_BOARD_GIGABYTES = 40
_BATCH_GIGABYTES = 60
_STORAGE_NAMES = {"nvme": "NVMe drive", "emmc": "eMMC"}


def flash_one(tree: Tree, target: Target, execute: bool) -> None:
    command = target.flash_one()
    problems = [*_problems(tree, target, command, most=1), *host.space_problems(tree.folder, _ONE_BOARD_GIGABYTES)]
    if Plan(f"{_erases(target)} of one {target.board.name}.", command, problems).approve(tree, execute):
        with tree.exclusively():
            tree.batch_mark.unlink(missing_ok=True)
            run_script(tree, command)
        print("Flashed. First boot builds the engines: follow it with `journalctl -fu edgeage` on the board.")


def prepare_batch(tree: Tree, target: Target, size: int, execute: bool) -> None:
    command = target.prepare_batch(size)
    problems = [*_problems(tree, target, command, most=1), *host.space_problems(tree.folder, _BATCH_GIGABYTES)]
    effect = f"Reads one {target.board.name} without writing to it, and builds images for batches of up to {size}."
    if Plan(effect, command, problems).approve(tree, execute):
        with tree.exclusively():
            tree.batch_mark.unlink(missing_ok=True)
            products = waiting_products()  # the board leaves recovery mode during the run
            run_script(tree, command)
            tree.batch_mark.write_text(json.dumps({"options": _options(target, size), "products": products}))
        print(f"Prepared. Put up to {size} such boards in recovery mode, and run this again without --prepare.")


def flash_batch(tree: Tree, target: Target, size: int, execute: bool) -> None:
    command = target.flash_batch(size)
    problems = [*_problems(tree, target, command, most=size), *_batch_problems(tree, _options(target, size))]
    effect = f"{_erases(target)} of every {target.board.name} in recovery mode, up to {size}."
    if Plan(effect, command, problems).approve(tree, execute):
        with tree.exclusively():
            run_script(tree, command)
        print("Flashed. Connect the next batch, and run this again.")


def _erases(target: Target) -> str:
    return f"ERASES and rewrites the {_STORAGE_NAMES[target.storage]} and the boot loader"


def _options(target: Target, size: int) -> str:
    return f"--board {target.board.name} --storage {target.storage} --boards {size}"


def _problems(tree: Tree, target: Target, command: list[str], most: int) -> Iterator[str]:
    yield from missing_file_problems(tree, files_named(command))
    yield from tree.provisioning_problems()
    yield from host.machine_problems()
    yield from host.flashing_tool_problems(tree)
    yield from recovery_problems(target.board.module, most)


def _batch_problems(tree: Tree, options: str) -> Iterator[str]:
    """NVIDIA's script writes whichever images were built last, to whatever is connected."""
    remedy = "Connect one board, and run this with --prepare first."
    if not tree.batch_mark.exists():
        yield f"No batch images were built from the root as it is now. {remedy}"
        return
    prepared = json.loads(tree.batch_mark.read_text())
    if prepared["options"] != options:
        yield f"The batch images are for `{prepared['options']}`, not `{options}`. {remedy}"
    elif others := sorted(set(waiting_products()) - set(prepared["products"])):
        yield (
            f"A board has USB product {others[0]}, and the batch images are for {prepared['products'][0]}. "
            "Unplug it, and prepare another batch for its kind."
        )
