"""`submit` and `verify`."""

import secrets
import tempfile
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from marlrobust_bench.atomic import write_atomically
from marlrobust_bench.benchmark.running import count_workers, make_writable, workspace
from marlrobust_bench.benchmark.sources import AttackSource
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.catalog import BUDGETS, TASKS
from marlrobust_bench.errors import RejectedError, UsageError, unknown
from marlrobust_bench.manifest import MANIFEST, VERIFICATION, Manifest, Verification, read_model
from marlrobust_bench.names import file_name
from marlrobust_bench.results import Record
from marlrobust_bench.version import __version__
from marlrobust_bench.workshop.check import check

if TYPE_CHECKING:
    from marlrobust_bench.benchmark.jobs import Workspace


def submit(
    method: str | Path,
    *,
    task: str | None = None,
    comm: str | None = None,
    backbone: str | None = None,
    track: str | None = None,
    budget: str | None = None,
    out: str | Path = "runs",
    output: str | Path | None = None,
) -> Path:
    """Pack a defense's or an attack's file, records and weights into a new folder, and return it. No code is run."""
    from marlrobust_bench.submissions.packing import choose_records, pack
    from marlrobust_bench.submissions.rules import broken_rules

    if budget not in (None, *BUDGETS):
        raise unknown("budget", str(budget), BUDGETS)
    root = Path(out).expanduser()
    only = {"task": task and TASKS[task].name, "comm": comm, "backbone": backbone, "track": track, "budget": budget}
    kind, source, records = choose_records(method, root, {name: value for name, value in only.items() if value})
    folder = Path(output or Path("submissions", file_name(source.name.removesuffix(".py")))).expanduser()
    if folder.exists():
        raise UsageError(f"{folder} exists already; remove it, or choose another --output")
    make_writable(folder.parent, option="--output")
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch, "draft")
        manifest = pack(kind, source, records, root, draft)
        _reject(source.name, broken_rules(draft, manifest, {file.name: record for file, record in records.items()}))
        draft.rename(folder)
    return folder


def _reject(subject: object, problems: Iterable[str]) -> None:
    if problems := list(problems):
        raise RejectedError(str(subject), problems)


def verify(
    folder: str | Path,
    *,
    trust: bool | Callable[[Path], bool] = False,
    attacker_seed: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    watcher: Watcher | None = None,
) -> Verification:
    """Check a submission, score its weights again and attack them afresh, or raise `RejectedError`.

    That runs the submitter's file, with the caller's rights. `trust` allows it, or is asked with the file's path.
    """
    folder, watcher = Path(folder).expanduser(), watcher or Watcher()
    manifest = read_model(Manifest, folder / MANIFEST)

    from marlrobust_bench.submissions.rules import broken_rules, code_file, read_records

    space = workspace(folder, device)
    make_writable(folder, option="a copy of the submission")
    records, unreadable = read_records(folder)
    try:
        _reject(folder, [*unreadable, *broken_rules(folder, manifest, records)])
        workers = count_workers(workers, space.device.type, next(iter(records.values())).budget)
        code = code_file(folder, manifest)
        if code and not (trust(code) if callable(trust) else trust):
            raise UsageError(f"verifying {folder} would run the submitter's code, {code}; read it, then pass --trust")
        seed = secrets.randbelow(2**32) if attacker_seed is None else attacker_seed
        verification = _play_again(space, manifest, code, records, seed, workers, watcher)
    except RejectedError:
        (folder / VERIFICATION).unlink(missing_ok=True)
        raise
    write_atomically(folder / VERIFICATION, (verification.model_dump_json(indent=1) + "\n").encode())
    return verification


def _play_again(
    space: "Workspace",
    manifest: Manifest,
    code: Path | None,
    records: Mapping[str, Record],
    seed: int,
    workers: int,
    watcher: Watcher,
) -> Verification:
    from marlrobust_bench.benchmark.stored import trial_of
    from marlrobust_bench.compute.devices import describe_hardware
    from marlrobust_bench.submissions.retrial import fresh_problems, fresh_scores, rescoring_problems

    name, first = space.root.name, next(iter(records.values()))
    options = ("task", "track", *(("comm", "backbone") if manifest.kind == "defense" else ()))
    for team in {tuple(getattr(record, option) for option in options) for record in records.values()} if code else ():
        watcher.noted(f"checking {manifest.code} on {', '.join(team)}")
        faults = check(str(code), **dict(zip(options, team, strict=True)))
        _reject(name, (f"{manifest.code} fails the check '{k}': {fault}" for k in faults for fault in faults[k]))
    trials = {}
    for file, record in records.items():
        watcher.noted(f"scoring {file} again")
        try:
            trial = trial_of(record, space, **{manifest.kind: code})
            attack = AttackSource.find(code if code and manifest.kind == "attack" else record.attack)
            problems = list(rescoring_problems(record, trial))
        except (UsageError, RuntimeError) as error:  # torch's, where weights do not fit their network
            raise RejectedError(name, [f"{file}: {error}"]) from None
        problems += ["it names another threat than its attack's"] * (record.threat != attack.entry.threat)
        _reject(name, (f"{file}: {problem}" for problem in problems))
        trials[file] = record, trial, attack
    with tempfile.TemporaryDirectory() as scratch:
        scores = fresh_scores(trials, workspace(scratch, space.device.type), seed, workers, watcher)
    if first.budget != "smoke":  # whose attackers hardly learn, so that their scores are luck
        _reject(name, fresh_problems(scores, manifest.kind))
    return Verification(
        records=manifest.records,
        attacker_seed=seed,
        fresh_scores=scores,
        package_version=__version__,
        hardware=describe_hardware(space.device),
        created=datetime.now(UTC).replace(microsecond=0),
    )
