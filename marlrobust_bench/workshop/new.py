"""`new`: a short, working method to start from."""

import re
from importlib.resources import files
from pathlib import Path

from marlrobust_bench.errors import UsageError, unknown

KINDS = ("defense", "attack", "team")


def new(name: str, kind: str = "defense", *, folder: str | Path = ".") -> Path:
    """Write `name`.py, which must not exist yet, and return its path."""
    if kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    stem = name.removesuffix(".py")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,59}", stem):
        raise UsageError(f"bad name {name!r}; use a letter, then up to 59 letters, digits, - or _, as in my_{kind}")
    path, text = Path(folder).expanduser() / f"{stem}.py", (files(__package__) / "templates" / f"{kind}.py").read_text()
    title = "".join(word[:1].upper() + word[1:] for word in re.split(r"[-_]", stem))
    taken = title in ("True", "False", "None") or re.search(rf"\b{title}\b", text)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text.replace("class Method", f"class {'My' * bool(taken)}{title}").replace("FILE", path.name))
    except FileExistsError:
        raise UsageError(f"{path} exists already; choose another name") from None
    return path
