"""`replay`: a record's worst episode as a GIF."""

from pathlib import Path

from marlrobust_bench.benchmark.running import make_writable, workspace
from marlrobust_bench.errors import UsageError
from marlrobust_bench.report.reading import find_records
from marlrobust_bench.report.tables import printable


def replay(
    source: str | Path = "runs",
    *,
    defense: str | Path | None = None,
    attack: str | Path | None = None,
    task: str | None = None,
    seed: int | None = None,
    output: str | Path = "replay.gif",
) -> Path:
    """From a record's file, or the record with the lowest score among those of a run folder that match.

    A user's attack, or a team with its own parts, plays only if `attack` or `defense` names its file, which is run.
    """
    output = Path(output).expanduser()
    if output.suffix.lower() != ".gif":
        raise UsageError(f"a replay is a GIF, and {output} is not named like one; choose another --output")
    wanted = {
        "defense": defense and Path(defense).name,
        "attack": attack and Path(attack).name,
        "task": task,
        "seed": seed,
    }
    wanted = {name: value for name, value in wanted.items() if value is not None}
    found = find_records([Path(source).expanduser()]).files
    matching = [file for file, record in found.items() if all(getattr(record, k) == v for k, v in wanted.items())]
    if not matching:
        raise UsageError(f"no record in {source} has {', '.join(f'{name} {value}' for name, value in wanted.items())}")

    from marlrobust_bench.benchmark.stored import trial_of
    from marlrobust_bench.compute.devices import one_thread
    from marlrobust_bench.replays.animation import write_gif
    from marlrobust_bench.replays.episode import worst_episode

    file = min(matching, key=lambda file: (found[file].budget == "smoke", found[file].score))
    record = found[file]
    strongest = record.model_copy(update={"attempts": [a for a in record.attempts if a.name == record.strongest]})
    trial = trial_of(strongest, workspace(file.absolute().parents[1], "cpu"), defense, attack)
    make_writable(output.parent, option="--output")
    with one_thread():
        episode = worst_episode(trial, record.strongest)
    under = f"under {record.attack} ({record.strongest})" if record.strongest else "without attack"
    who, what = f"{record.defense} on {record.task}, seed {record.seed}", f"worst of {record.episodes} episodes {under}"
    write_gif(episode, (printable(who), printable(what)), output)
    return output
