"""Keeps users' text from acting on a terminal or a spreadsheet."""

import re

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Keeps a file name from moving the cursor or breaking a line."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from running a file name as a formula."""
    cell = printable(cell)
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
