import json
from datetime import timedelta

import pytest

from marlrobust_bench import UsageError, make_report


def standings(folder, **options):
    return {row["defense"]: row for row in json.loads(make_report(folder, format="json", **options))}


def test_overall_is_the_mean_over_threats_of_each_seeds_lowest_score(entry):
    folder = entry("none", heuristic=[50, 10, 50], learned=[20, 40, 50], pgd=[30, 30, 30], mask=[60, 60, 60])
    entry("none", observation=[0, 0, 0])
    assert standings(folder)["none"]["overall"] == pytest.approx(((20 + 10 + 30) / 3 + 60) / 2)
    assert "Partial" not in make_report(folder)


def test_a_threat_without_room_is_shown_and_marked_but_moves_no_rank(entry, smoke_run):
    calibrated, settings = {"task": "rendezvous"}, smoke_run[1][0].settings
    entry("none", calibrated, learned=[10, 11, 12], mask=[90, 90, 90])
    folder = entry("dmac", calibrated, learned=[20, 21, 22], mask=[0, 0, 0])
    assert {name: (row["rank"], row["overall"]) for name, row in standings(folder).items()} == {
        "dmac": (1, 21),
        "none": (2, 11),
    }
    assert all(part in make_report(folder) for part in ("mask*", "* mask is left out of overall"))
    assert {row["attack"] for row in json.loads(make_report(folder, format="json")) if row["left_out"]} == {"mask"}

    milder = {"settings": settings | {"threat": {"cut_share": 0.1}}, "changed_settings": {"threat.cut_share": 0.1}}
    entry("spared", calibrated | milder, learned=[10, 10, 10], mask=[90, 90, 90])
    assert standings(folder)["spared"]["overall"] == 50
    assert make_report(folder).count("not calibrated") == 1


def test_ties_and_differences_are_paired_by_seed(entry):
    entry("none", learned=[10, 40, 70])
    entry("steady", learned=[15, 45.5, 74.5])
    entry("erratic", learned=[30, 34, 68])
    folder = entry("poor", learned=[1, 30, 61])
    rows = standings(folder)
    assert {name: (row["rank"], row["tied"]) for name, row in rows.items()} == {
        "steady": (1, True),
        "erratic": (1, True),
        "none": (3, False),
        "poor": (4, False),
    }
    assert (rows["steady"]["difference"], rows["none"]["difference"]) == (5, None)
    assert rows["steady"]["difference_interval"] == pytest.approx(4.3027 * 0.5 / 3**0.5, rel=1e-4)
    assert standings(folder, against="steady")["none"]["difference"] == -5
    text = make_report(folder)
    assert all(part in text for part in ("1=", "+5.0 ± 1.2", "Partial: no team has met heuristic, pgd, mask", "silent"))
    with pytest.raises(UsageError, match="did you mean 'steady'"):
        make_report(folder, against="stedy")


def test_an_erratic_leader_does_not_tie_teams_that_clearly_differ(entry):
    entry("erratic", learned=[5, 60, 40])
    entry("steady", learned=[30, 31, 32])
    rows = standings(entry("none", learned=[5, 7, 6]))
    assert {name: row["rank"] for name, row in rows.items()} == {"erratic": 1, "steady": 1, "none": 3}


@pytest.mark.parametrize(
    ("changes", "attacks", "said"),
    [
        ({}, {"learned": [99] * 3}, "lacks mask"),
        ({}, {"learned": [99] * 3, "mask": [99] * 2}, "lacks mask on some seeds"),
        ({}, {"learned": [99], "mask": [99]}, "fewer than 3 seeds"),
        ({"flags": ["blocks-road"]}, {"learned": [99] * 3, "mask": [99] * 3}, "blocks the road"),
        ({"backbone": "outside"}, {"learned": [99] * 3, "mask": [99] * 3}, "trained elsewhere"),
        ({"budget": "smoke"}, {"learned": [99] * 3, "mask": [99] * 3}, "never ranked"),
    ],
)
def test_a_team_that_is_not_comparable_gets_no_rank_and_moves_no_other(entry, changes, attacks, said):
    entry("none", learned=[10, 20, 30], mask=[30, 40, 50])
    folder = entry("mine", changes, **attacks)
    rows = standings(folder)
    assert (rows["mine"]["rank"], rows["none"]["rank"], rows["none"]["overall"]) == (None, 1, 30)
    assert said in make_report(folder)


def test_weaker_attackers_or_more_steps_make_another_board_and_a_teams_own_settings_do_not(entry, smoke_run):
    def changed(key, value):
        section, name = key.split(".")
        settings = smoke_run[1][0].settings
        return {"settings": settings | {section: settings[section] | {name: value}}, "changed_settings": {key: value}}

    entry("none", learned=[10, 11, 12])
    entry("tuned", changed("ppo.entropy", 0.5), learned=[20, 21, 22])
    entry("spared", changed("attack.steps", 1), learned=[90, 91, 92])
    folder = entry("longer", changed("team.steps", 10**9), learned=[80, 81, 82])
    ranks = {name: row["rank"] for name, row in standings(folder).items()}
    assert ranks == {"none": 2, "tuned": 1, "spared": 1, "longer": 1}
    assert "quick budget, attack.steps=1:" in make_report(folder)


def test_the_silent_control_stands_on_a_message_board_with_its_clean_score(entry, smoke_run):
    entry("dmac", learned=[1, 2, 3], mask=[1, 2, 3])
    row = standings(entry("none", {"comm": "silent"}, none=[0, 0, 0]))["none"]
    assert (row["rank"], row["overall"]) == (1, smoke_run[1][0].clean.score)


def test_a_users_attack_is_the_best_known_score_until_it_has_met_every_team(entry):
    entry("none", learned=[30, 31, 32])
    rows = standings(entry("dmac", learned=[60, 61, 62], own=[5, 6, 70]))
    assert (rows["dmac"]["rank"], rows["dmac"]["overall"], rows["none"]["best_known"]) == (1, 61, None)
    assert rows["dmac"]["best_known"] == pytest.approx((5 + 6 + 62) / 3)
    rows = standings(entry("none", own=[29, 31, 99]))
    assert (rows["dmac"]["overall"], rows["dmac"]["best_known"]) == (pytest.approx((5 + 6 + 62) / 3), None)


def test_a_users_attack_on_other_weights_counts_for_nothing(entry):
    entry("dmac", learned=[60, 61, 62])
    row = standings(entry("dmac", {"weights": "weaker"}, own=[0, 0, 0]))["dmac"]
    assert (row["overall"], row["best_known"]) == (61, None)


def test_a_users_attack_on_another_seed_leaves_its_victim_ranked(entry, store):
    entry("none", learned=[30, 31, 32])
    folder = store(1, task="navigation", defense="none", budget="quick", seed=100, attack="own.py", attack_version="1")
    assert standings(folder)["none"]["rank"] == 1


def test_the_newest_result_counts_and_old_weights_are_not_mixed_with_it(entry, smoke_run):
    later = {"created": smoke_run[1][-1].created + timedelta(days=1), "weights": "retrained"}
    entry("dmac", learned=[80], mask=[80])
    folder = entry("dmac", later, learned=[20])
    assert "a seed has other weights under other attacks" in make_report(folder)
    rows = json.loads(make_report(entry("dmac", later, mask=[20]), format="json"))
    assert {(row["overall"], row["rank"]) for row in rows} == {(20, 1), (80, None)}
