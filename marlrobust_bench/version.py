"""Which code this is."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

__version__ = "0.1.0"

TRAINING_CODE = ("catalog", "compute", "tasks", "teams", "arena", "learners", "attacks", "defenses", "benchmark")


@cache
def source_digest(folders: tuple[str, ...] = TRAINING_CODE) -> str:
    """A hash of the source. The version alone would let results outlive an edit or a `git pull`."""
    return files_digest(file for folder in folders for file in (Path(__file__).parent / folder).rglob("*.py"))


def files_digest(files: Iterable[Path]) -> str:
    lines = (line for file in sorted(files) for line in file.read_bytes().splitlines())
    return hashlib.sha256(b"\n".join(lines)).hexdigest()[:12]
