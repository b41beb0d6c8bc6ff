from pathlib import Path

import pytest

from marlrobust_bench import UsageError, sweep
from marlrobust_bench.sweeps.cells import Cells
from marlrobust_bench.sweeps.file import SweepFile

CLEAN = """# A sweep.
tasks = ["traffic-easy", "battle-MMM-h85"]
defenses = ["none", "dmac"]
attacks = ["learned", "mask"]
seeds = [0, 1]

[set]
threat.forgers = [1, 2]
defense.rounds = 2
"""


@pytest.fixture
def cells(tmp_path):
    def read(text, **saved):
        (tmp_path / "sweep.toml").write_text(text, **saved)
        requests = Cells.of(SweepFile(tmp_path / "sweep.toml")).requests
        return [(request.choices, dict(request.plan.overrides)) for request in requests]

    return read


def test_every_combination_is_a_cell_and_a_setting_goes_only_to_those_that_have_it(cells):
    found = cells(CLEAN)
    assert len(found) == 2 * 2 * 2 * 2
    assert {(each["defense"], *overrides) for each, overrides in found} == {
        ("none", "threat.forgers"),
        ("dmac", "threat.forgers", "defense.rounds"),
    }


@pytest.mark.parametrize(
    ("text", "saved"),
    [
        (CLEAN, {"encoding": "utf-8-sig", "newline": "\r\n"}),
        (CLEAN.upper(), {}),
        (CLEAN.lower(), {}),
        (CLEAN.title(), {}),
        (CLEAN.replace("tasks", "task").replace('["learned", "mask"]', '"learned, mask"'), {}),
        (CLEAN.replace("threat.forgers", '"threat.forgers"').replace("[0, 1]", '"0,1"'), {}),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(cells, text, saved):
    assert cells(text, **saved) == cells(CLEAN)


def test_the_first_attack_chooses_the_track_for_its_whole_grid(cells):
    assert {each["track"] for each, _ in cells('attacks = ["none", "swap"]')} == {"teammates"}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("defenses", "defences", "line 3: unknown key 'defences'; did you mean 'defenses'"),
        ('"dmac"', '"dmca"', "line 3: unknown defense 'dmca'; did you mean 'dmac'"),
        ('"dmac"', '"../missing.py"', "line 3: the defense file .*missing.py does not exist"),
        ('"mask"', "5", "line 4: attacks takes names in quotes"),
        ("[0, 1]", "[0, 0]", "line 5: .*a seed is repeated"),
        ("[0, 1]", "[true]", "line 5: bad seed list"),
        ("[0, 1]", "[]", "line 5: seeds is empty"),
        ("[0, 1]", "[0, 1]\nSeed = 2", "seeds is given twice"),
        ("[0, 1]", "0, 1", "not valid TOML.*line 5"),
        ("forgers", "forger", "line 8: unknown setting 'threat.forger'; did you mean 'threat.forgers'"),
        ("rounds", "round", "line 9: unknown setting 'defense.round'"),
        ("[1, 2]", "[1, -2]", "bad setting threat.forgers=-2"),
        ("[set]", "", "line 8: unknown key 'threat'.*under \\[set\\]"),
        ("defense.rounds", "seed", "line 9: seed is no setting; move it above"),
        (CLEAN, "", "names nothing to run"),
        ("[1, 2]", f"{list(range(3000))}\nthreat.forced = {list(range(3000))}", "144,000,000 cells"),
        ("# A sweep.", "#" * 2**20, "larger than a sweep file may be"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named_before_any_work(tmp_path, old, new, said):
    (tmp_path / "sweep.toml").write_text(CLEAN.replace(old, new))
    with pytest.raises(UsageError, match=said):
        sweep(tmp_path / "sweep.toml", out=tmp_path / "runs")
    assert not (tmp_path / "runs").exists()


def test_the_example_has_a_board_its_silent_control_and_a_budget_curve(tmp_path):
    cells = Cells.of(SweepFile(Path(__file__).parents[2] / "examples" / "sweep.toml"))
    assert (sum(len(each.attacks) * len(each.seeds) for each in cells.requests), cells.skipped) == (54 + 3 + 18, [])
