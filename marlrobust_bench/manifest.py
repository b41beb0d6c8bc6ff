"""The two files that turn a run folder into a submission: its manifest, and the result of `verify`."""

import hashlib
import json
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, ValidationError

from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import Result

MANIFEST, VERIFICATION = "submission.json", "verification.json"


class Manifest(Result):
    format: Literal[1] = 1
    kind: Literal["defense", "attack"]
    name: str
    code: str | None
    """The submitter's file, relative to the folder. A built-in defense has none."""
    records: dict[str, str]
    """The digest of each file in `records/`. The records hold those of the weights and the code."""


class FreshScore(Result):
    """Means over the seeds of one cell, with its own trained attackers and with fresh ones in their place."""

    cell: str
    recorded: float
    fresh: float


class Verification(Result):
    format: Literal[1] = 1
    records: dict[str, str]
    attacker_seed: int
    fresh_scores: list[FreshScore]
    package_version: str
    hardware: str
    created: AwareDatetime


def record_digest(path: Path) -> str:
    """Of its content, whatever an editor or git has done to its layout."""
    return hashlib.sha256(json.dumps(json.loads(path.read_bytes()), sort_keys=True).encode()).hexdigest()


def read_model[Model: Result](model: type[Model], path: Path) -> Model:
    try:
        return model.model_validate_json(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise UsageError(f"{path} does not exist; name a folder that 'mrbench submit' wrote") from None
    except ValidationError, UnicodeDecodeError:
        raise UsageError(f"{path} is damaged, or from a newer mrbench") from None
