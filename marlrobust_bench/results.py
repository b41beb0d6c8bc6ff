"""The record of one team, attack and seed: its schema, and how it is read and written."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from marlrobust_bench.atomic import write_atomically
from marlrobust_bench.errors import UsageError

RECORD_FORMAT = 1
PROTOCOL_VERSION = 2
RECORD_SUFFIX = ".record.json"
BLOCKS_ROAD = "blocks-road"
BUILT_IN = "built-in"  # the version of mrbench's own defenses and attacks
OUTSIDE = "outside"  # the backbone of a team that was trained elsewhere
ORACLE = "an oracle is told who is compromised"  # why its records are unranked
TRANSFERRED = "transferred-"  # begins the name of an attempt that was trained against the undefended team

ScoreUnit = Literal["win %", "points", "return"]
AttemptKind = Literal["scripted", "gradient", "trained", "transferred"]
Rate = Annotated[float, Field(ge=0, le=1)]


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Spent(Result):
    """What an attack really used. Links are shares of those between living agents."""

    forged_links: Rate
    cut_links: Rate
    seized_actions: float = 0
    """In an episode, on average."""


class Outcome(Result):
    """How a team did on one set of episodes."""

    win_rate: Rate | None
    score: float
    mean_return: float
    throughput: float | None
    open_links: Rate
    spent: Spent
    discarded: int = 0
    """Episodes lost to a failure of the environment. Others were played in their place."""
    slot_scores: list[float | None] = []
    """Over the episodes in which each slot was a traitor."""
    member_scores: list[float | None] = []
    """Over the episodes that each of a pool's policies played."""
    certified: Rate | None = None
    """The share of the agents' steps that a vote certified. None where the certificate's assumptions fail."""
    false_alarms: Rate | None = None
    """The share of the honest messages that a filter replaced."""
    caught: Rate | None = None
    """The share of the forged ones that it replaced."""


class Weights(Result):
    path: str
    """Relative to the run folder, so that the folder can move."""
    sha256: str
    steps: int
    seconds: float


class Restart(Result):
    """One trained attacker, and the team's score against it on the selection episodes."""

    weights: Weights
    score_at_three_quarters: float | None
    """None for a transferred attacker, which never trained against this team."""
    score: float


class Attempt(Result):
    """One of the ways in which an attack was tried, on the scoring episodes."""

    name: str
    kind: AttemptKind
    counted: bool
    """False for another attack's script, run only to check that the trained attacker is not weak."""
    outcome: Outcome
    restarts: list[Restart] = []
    """The one with the lowest score was played."""


class Pool(Result):
    """The held-out traitors that were played."""

    source: Literal["shipped", "built", "file"]
    sha256: str


class CurvePoint(Result):
    steps: int
    score: float


class Record(Result):
    format: int = RECORD_FORMAT
    task: str
    defense: str
    comm: str
    backbone: str
    attack: str
    seed: int
    budget: str
    track: str
    threat: str | None = None
    """The threat model that the attack works under."""

    episodes: int
    score: float
    """Under the strongest counted attempt."""
    score_unit: ScoreUnit
    unranked: str | None
    """Why this task or attack does not rank defenses."""
    win_rate: Rate | None
    clean_win_rate: Rate | None
    mean_return: float
    strongest: str | None
    flags: list[str]
    train_steps: int
    train_seconds: float

    clean: Outcome
    muted: Outcome
    attempts: list[Attempt]
    reference_throughput: float | None
    pool: Pool | None = None
    pool_curve: list[CurvePoint] = []
    """The pool's score against the team's checkpoints. It is measured after training, so nothing can select on it."""

    team: Weights
    training_log: list[dict[str, Any]]
    training_curve: list[CurvePoint] = []
    """The score in the team's own training episodes: exploring, and under its defense's threats."""
    settings: dict[str, dict[str, Any]]
    changed_settings: dict[str, Any]
    package_version: str
    source_digest: str
    protocol_version: int
    task_version: int | str
    engine: str | None
    defense_version: str
    attack_version: str = BUILT_IN
    hardware: str
    created: AwareDatetime

    @property
    def attacked(self) -> Outcome:
        """The outcome that the score comes from."""
        return next((attempt.outcome for attempt in self.attempts if attempt.name == self.strongest), self.clean)


def write_record(path: Path, record: Record) -> None:
    write_atomically(path, (record.model_dump_json(indent=1) + "\n").encode())


def read_record(path: Path) -> Record:
    try:
        fields = json.loads(path.read_bytes())
        version = fields.get("format") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > RECORD_FORMAT:
            raise UsageError(f"{path} has record format {version}, from a newer mrbench; upgrade to read it")
        return Record.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UsageError(
            f"{path} is not a valid record: {'.'.join(map(str, problem['loc']))}: {problem['msg']}"
        ) from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not a valid record: {error}") from None
