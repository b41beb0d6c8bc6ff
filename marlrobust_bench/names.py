"""Users' text as part of a path."""

import re


def file_name(*parts: str) -> str:
    """One short, visible name that is the same on every system, and never leads out of its folder."""
    return "_".join(re.sub(r"[^\w-]", "-", part[:80], flags=re.ASCII) for part in parts).lstrip("-") or "unnamed"
