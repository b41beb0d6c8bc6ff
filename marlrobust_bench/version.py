"""Which code this is."""

import hashlib
from functools import cache
from pathlib import Path

__version__ = "0.1.0"

TRAINING_CODE = ("compute", "tasks", "teams", "arena", "learners", "attacks", "defenses", "benchmark")


@cache
def source_digest(folders: tuple[str, ...] = TRAINING_CODE) -> str:
    """A hash of the source. The version alone would let results outlive an edit or a `git pull`."""
    files = sorted(file for folder in folders for file in (Path(__file__).parent / folder).rglob("*.py"))
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()[:12]
