"""What students hand in: the line that a worksheet's page writes, and a folder of such files."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

LARGEST_FILE = 1_000_000  # bytes; a real one has about a thousand
# The format's version, the answers as JSON in base64, and a checksum. No web form alters any of it.
LINE_START = "autograd-answers:"
_LINE = re.compile(LINE_START + r"1:([A-Za-z0-9+/=]+):(\d{1,9}):")


class Submission(NamedTuple):
    """One student's work, as it was found. Nothing in it is trusted yet."""

    source: str  # a file or a row, for messages
    sender: object  # who handed it in, as the table or the course site has it
    by_key: Mapping[str, object] = {}  # the answers, if they stand in a table's columns
    sheet: str = ""  # otherwise: the identity of the sheet, and the name that is on it,
    name: str = ""
    in_order: Sequence[str] = ()  # the answers, in the sheet's order,
    hints: Sequence[int] = ()  # and for each, 1 if the page showed the rule, or 2 if the answer too
    damage: str = ""  # why it could not be read
    is_file: bool = False  # then `sender` is its name, which need not begin with a student's


def from_line(source: str, sender: object, text: str) -> Submission:
    """Read the line, wherever it stands in the text. A web form may have wrapped it."""
    try:
        [(encoded, checksum)] = set(_LINE.findall("".join(text.split())))
        found = json.loads(base64.b64decode(encoded))
        answers, sheet, name, hints = (found[key] for key in ("answers", "sheet", "name", "hints"))
        is_text = all(isinstance(x, str) for x in (sheet, name, *answers))
        is_whole = sheet and len(answers) == len(hints) > 0 and set(hints) <= {0, 1, 2}
        if is_text and is_whole and int(checksum) == _checksum(encoded):
            return Submission(source, sender, {}, sheet, name, list(answers), list(hints))
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    cause = "is damaged or cut short" if LINE_START in text else "holds no handed-in answers"
    return Submission(source, sender, damage=cause)


def _checksum(text: str) -> int:
    """It shows damage, and is no seal: every mark is worked out afresh from the answers."""
    total = 0
    for character in text:
        total = (total * 31 + ord(character)) % 1_000_000_007
    return total


def in_folder(folder: Path) -> Iterator[Submission]:
    """Every file at any depth. Course sites begin its name, or its folder's, with the sender's."""
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if path.is_dir() or any(part.startswith((".", "__MACOSX")) for part in parts):
            continue  # the system's own files
        source, sender = "/".join(parts), parts[0] if parts[1:] else path.stem
        work = Submission(source, sender, damage="is not an ordinary file")
        if path.is_file() and not path.is_symlink():
            work = work._replace(damage="is larger than the limit of 1 MB")
            if path.stat().st_size <= LARGEST_FILE:
                work = from_line(source, sender, str(charset_normalizer.from_path(path).best()))
        yield work._replace(is_file=True)
