import hashlib

import pytest

from marlrobust_bench.results import write_record


@pytest.fixture
def store(smoke_run, tmp_path):
    """Write a variation of a real record, and return the folder."""
    real = {record.attack: record for record in smoke_run[1]}
    folder = tmp_path / "runs"
    folder.mkdir()

    def write(score=50.0, like="learned", weights=None, **changes):
        record = real[like]
        sha256 = hashlib.sha256(str(weights or score).encode()).hexdigest()
        team = record.team.model_copy(update={"sha256": sha256})
        varied = record.model_copy(update={"score": score, "win_rate": score / 100, "team": team, **changes})
        write_record(folder / f"{len(list(folder.iterdir()))}.record.json", varied)
        return folder

    return write


@pytest.fixture
def entry(store):
    """Write a `quick` team's records, on a task that is not calibrated: its scores under each attack, seed by seed."""

    def write(defense, changes=(), **attacks):
        for attack, scores in attacks.items():
            for seed, score in enumerate(scores):
                own = {"attack": "own.py", "attack_version": "1"} if attack == "own" else {}
                fields = {"task": "navigation", "defense": defense, "seed": seed, "budget": "quick", "flags": []}
                fields |= own | dict(changes)
                folder = store(score, "learned" if own else attack, fields.pop("weights", (defense, seed)), **fields)
        return folder

    return write
