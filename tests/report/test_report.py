import csv
import io
import json

import pytest

from marlrobust_bench import DamageWarning, UsageError, make_report


def rows(folder):
    return json.loads(make_report(folder, format="json"))


def test_seeds_are_averaged_with_students_interval_and_the_best_comes_first(store):
    for seed, score in enumerate((40.0, 50.0, 60.0)):
        store(score, seed=seed, flags=["still-improving"][:seed])
    folder = store(70.0, defense="random")
    lone, three = rows(folder)
    assert (lone["defense"], lone["seeds"], lone["score_interval"]) == ("random", 1, None)
    assert (three["seeds"], three["win_rate"], three["flags"]) == (3, 0.5, ["still-improving"])
    assert three["score_interval"] == pytest.approx(4.3027 * 10 / 3**0.5, rel=1e-4)
    assert "50.0 ± 24.8" in make_report(folder)
    assert "| 50.0 ± 24.8 |" in make_report(folder, format="markdown")
    assert [line["score"] for line in csv.DictReader(io.StringIO(make_report(folder, format="csv")))] == [
        "70.0",
        "50.0",
    ]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"seed": 1, "budget": "quick"}, "quick budget"),
        ({"seed": 1, "task_version": 2}, "task version 2"),
        ({"seed": 1, "protocol_version": 1}, "protocol version 1"),
        ({"seed": 1, "defense_version": "abc"}, "defense version abc"),
        ({"seed": 1, "settings": {}, "changed_settings": {"team.steps": 5}}, "team.steps=5"),
        ({"seed": 1, "settings": {}, "source_digest": "abc"}, "defaults of source abc"),
        ({"seed": 0}, "repeat 2"),
    ],
)
def test_unlike_records_stay_apart_and_the_table_says_why(store, change, said):
    store(40.0)
    folder = store(60.0, **change)
    assert sorted((row["seeds"], row["score"]) for row in rows(folder)) == [(1, 40), (1, 60)]
    assert said in make_report(folder)


def test_a_team_that_blocks_the_road_comes_last(store):
    store(99.0, flags=["blocks-road"])
    assert [row["score"] for row in rows(store(10.0, defense="random"))] == [10, 99]


def test_a_copied_record_counts_once_and_other_files_are_ignored(store):
    store()
    folder = store()
    make_report(folder, format="json", output=folder / "table.json")
    assert [row["seeds"] for row in rows(folder)] == [1]
    assert json.loads((folder / "table.json").read_text()) == rows(folder)


def test_a_users_text_stays_text(store):
    folder = store(defense="=[bold]a|b<i>\n\x1b.py")
    assert "=[bold]a|b<i>  .py" in make_report(folder)
    assert r"| =\[bold\]a\|b\<i\>  .py |" in make_report(folder, format="markdown")
    assert next(csv.DictReader(io.StringIO(make_report(folder, format="csv"))))["defense"].startswith("'=")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_saved_by_another_editor_reads_the_same(store, encoding):
    folder = store()
    expected, file = rows(folder), next(folder.iterdir())
    file.write_text(file.read_text(), encoding=encoding, newline="\r\n")
    assert rows(folder) == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [('{"format": 1', "not a valid record"), ("[]", "not a valid record"), ('{"format": 9}', "newer mrbench")],
)
def test_a_bad_record_is_named_and_the_rest_are_reported(store, tmp_path, text, complaint):
    (tmp_path / "bad.record.json").write_text(text)
    with pytest.raises(UsageError, match=f"bad.record.json.*{complaint}"):
        make_report(tmp_path)
    store(12.5)
    with pytest.warns(DamageWarning, match=f"bad.record.json.*{complaint}"):
        table = make_report(tmp_path)
    assert "12.5" in table
    assert f"Left out: {tmp_path / 'bad.record.json'}" in table
