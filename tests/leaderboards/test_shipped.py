"""The shipped boards are whole, follow the protocol, and say what their records say."""

import json
from statistics import fmean

import pytest

from leaderboards.tools.collecting import collect
from leaderboards.tools.measures import Scores, records_of, setting, team, verdict
from leaderboards.tools.pages import pages, ranked_records
from marlrobust_bench import load_team, make_report
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.catalog import DEFENSES, TASKS, TRACKS
from marlrobust_bench.catalog.ranked_cells import FLOOR, LEFT_OUT
from marlrobust_bench.report.reading import record_files
from marlrobust_bench.report.tables import Report
from marlrobust_bench.results import PROTOCOL_VERSION
from marlrobust_bench.shipped import LEADERBOARDS, zoo, zoo_path
from marlrobust_bench.sweeps.cells import Cells
from marlrobust_bench.sweeps.file import SweepFile

MARGIN = 10  # points; the rule is in docs/scores.md


def test_the_pages_say_what_the_records_do():
    for path, text in pages().items():
        assert path.read_text("utf-8") == text, f"{path} is out of date; run ci/leaderboards"


def test_report_in_an_empty_folder_ranks_every_defense_on_three_seeds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = json.loads(make_report(format="json"))
    assert {(row["seeds"], row["status"]) for row in rows} == {(3, "shipped")}
    for name, track in TRACKS.items():
        ranked = {row["defense"] for row in rows if row["task"] == track.task and row["rank"]}
        assert ranked == {entry.name for entry in DEFENSES.entries.values() if entry.track in (None, name)} - {"oracle"}
        assert any(row["defense"] == "oracle" for row in rows if row["task"] == track.task)
    assert not [board.title for board in Report.of(records_of()).boards if board.missing_controls]


def test_a_run_with_todays_defaults_stands_on_the_shipped_boards():
    for record in records_of():
        options = {name: getattr(record, name) for name in ("defense", "task", "comm", "backbone", "track", "budget")}
        assert record.settings == make_plan(**options).settings.model_dump(mode="json")
        assert (record.protocol_version, record.task_version) == (PROTOCOL_VERSION, TASKS[record.task].version)


def test_few_ranked_records_are_flagged():
    assert fmean(bool(record.flags) for record in ranked_records()) < 0.1


def test_the_frozen_cells_follow_from_the_rule_of_room():
    boards = Report.of(records_of()).boards
    assert len(boards) == len(LEFT_OUT)
    for board in boards:
        track = TRACKS[board.first.track]
        none, random = (team(board.first.task, name, comm=track.comm) for name in ("none", "random"))
        floor = team(board.first.task, "none", comm="silent").clean.mean if track.comm != "silent" else 0
        assert none.clean.mean > floor + 2 * MARGIN
        left_out = LEFT_OUT[board.first.task, board.first.task_version, board.first.track, board.first.budget]
        assert set(board.lacking) <= left_out.keys()
        for threat in set(board.attacks.values()):
            rivals = (entry for entry in board.entries if not entry.is_oracle)
            best = max(fmean(entry.threats[threat].values()) for entry in rivals)
            gaps = none.clean.mean - none.under(threat).mean, best - floor, 100 - random.under(threat).mean
            assert (min(gaps) >= MARGIN) == (left_out.get(threat) != FLOOR), (board.title, threat, gaps)


@pytest.mark.parametrize("file", sorted(LEADERBOARDS.glob("sweeps/*.toml")), ids=lambda file: file.stem)
def test_every_sweep_file_is_valid_and_a_kept_study_is_whole(file):
    cells = Cells.of(SweepFile(file))
    assert cells.requests
    assert not cells.skipped
    assert {seed >= 100 for each in cells.requests for seed in each.seeds} == {
        file.stem.startswith(("tuning", "proof"))
    }
    if kept := records_of(file.stem):
        for each in cells.requests:
            plan = each.plan
            cell = plan.task, plan.defense.name, plan.backbone, plan.comm, each.attacks[0].name
            own = (r for r in kept if (r.task, r.defense, r.backbone, r.comm, r.attack) == cell)
            assert [r.seed for r in own if all(setting(r, key) == value for key, value in plan.overrides)] == each.seeds
        assert len(kept) <= sum(len(each.seeds) for each in cells.requests)


def test_a_new_result_replaces_the_old_one_and_its_team(smoke_run, tmp_path):
    folder, (record, *_) = smoke_run
    old = zoo()["zoo:rendezvous/dmac/t2mac/mappo/quick/0"]
    collect("board-x", [record.model_copy(update={"team": old.team})], LEADERBOARDS, tmp_path)
    collect("board-x", [record], folder, tmp_path)
    (file,) = record_files(tmp_path / "records")
    assert list(tmp_path.glob("teams/*")) == [tmp_path / zoo_path(record)]
    assert load_team(file).units == 9


def test_verdicts_by_hand():
    base, above, noisy = (Scores(dict(enumerate(each))) for each in ([10, 40, 70], [15, 45.5, 74.5], [30, 34, 68]))
    assert str(above - base) == "+5.0 ± 1.2"
    assert verdict([above - base]) == "holds"
    assert verdict([above - base, noisy - base]) == "does not hold (within noise)"
    assert verdict([noisy - base, base - above]) == "does not hold (reversed)"
