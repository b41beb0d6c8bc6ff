import math

import pytest
import torch
from support import CPU, CUES, episodes, lively_team

from marlrobust_bench import run
from marlrobust_bench.arena.takeovers import Force
from marlrobust_bench.defenses.romance.archive import Archive, Attacker
from marlrobust_bench.defenses.romance.attackers import (
    DiverseSoftQ,
    SparseAttackers,
    jensen_shannon,
    log_prior,
    soft_value,
    victim_distribution,
)
from marlrobust_bench.defenses.romance.schedule import Trial
from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.settings.defenses import SparseAttackerSettings
from marlrobust_bench.settings.learners import PpoSettings
from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.teams.silent import SilentTeam

EVERY = torch.ones(3, dtype=torch.bool)


def test_with_constant_values_the_policy_is_the_prior_and_the_soft_value_is_that_constant():
    values = torch.full((3,), 700.0, dtype=torch.float64)  # exp(700 / 0.04) overflows
    unsmoothed = victim_distribution(values, EVERY, SparseAttackerSettings(smoothing=0))
    assert unsmoothed.tolist() == pytest.approx([0.025, 0.025, 0.95])
    assert soft_value(values, log_prior(EVERY, 0.05), 0.04).item() == pytest.approx(700)


def test_smoothing_by_hand_and_never_onto_a_victim_that_is_unavailable():
    values, settings = torch.tensor([9.0, 0, 0]), SparseAttackerSettings()
    assert victim_distribution(values, EVERY, settings).tolist() == pytest.approx([0.96, 0.02, 0.02])
    assert victim_distribution(values, torch.tensor([False, False, True]), settings).tolist() == [0, 0, 1]


def test_the_divergence_runs_from_zero_for_clones_to_the_log_of_the_population():
    assert jensen_shannon(torch.tensor([[0.2, 0.8]] * 3)).item() == pytest.approx(0, abs=1e-6)
    assert jensen_shannon(torch.eye(3)).item() == pytest.approx(math.log(3))
    assert jensen_shannon(torch.randn(3, 200, 5).mul(5).softmax(-1)).max() <= math.log(3)


def at(place, team_return=10.0):
    return Attacker([place], team_return)


def apart(first, second):
    return abs(first.weights[0] - second.weights[0])


def test_a_clone_never_grows_the_archive_and_a_distant_attacker_does_up_to_its_capacity():
    archive, sizes = Archive(capacity=3), []
    for place in (0, 0, 10, 10, 0, 20, 30):
        archive.offer(at(place), apart, 0.3)
        sizes.append(len(archive.entries))
    assert sizes == [1, 1, 2, 2, 2, 3, 3]
    assert [entry.weights[0] for entry in archive.entries][1:] == [20, 30]


@pytest.mark.parametrize(("old", "new"), [(15.0, 5.0), (-8.0, -10.0)])
def test_the_stronger_of_two_near_attackers_more_often_stays(old, new):
    replaced = 0
    for _ in range(1000):
        archive = Archive(3, [at(0, old)])
        archive.offer(at(0, new), apart, 0.3)
        replaced += archive.entries[0].team_return == new
    assert replaced / 1000 == pytest.approx(0.75, abs=0.04)


def test_selection_follows_the_softmax_of_quality():
    archive = Archive(3, [at(0, 10), at(1, 15)])
    share = sum(archive.select() is archive.entries[0] for _ in range(1000)) / 1000
    assert share == pytest.approx(math.e / (1 + math.e), abs=0.04)


def test_a_trial_keeps_the_state_of_each_strike():
    trial = Trial(SparseAttackers(CUES.spec, SparseAttackerSettings(hidden=8, strike_rate=0.5), 2))
    seized = episodes(CUES, 40).play(lively_team(CUES.spec), Force(trial, 2))["seized"]
    kept = trial.strikes.available[..., -1]
    assert (kept.sum(0) >= seized).all()
    assert 0 < kept[1].sum() < kept[0].sum()
    assert [trial.strikes.features[strike, kept[strike], -1].unique().tolist() for strike in (0, 1)] == [[1], [0.5]]


def test_attackers_learn_to_strike_and_diversity_drives_them_apart():
    team = SilentTeam(CUES.spec, TeamSettings(hidden=16))
    Trainer(CUES, seed=0).train(Ppo(team, CUES.spec, PpoSettings(envs=32, length=8), CPU), team, None, 12_000, (0, 1))
    divergences = []
    for diversity in (0, 0.01):
        attackers = SparseAttackers(CUES.spec, SparseAttackerSettings(hidden=16, diversity=diversity), 2)
        Trainer(CUES, seed=1).train(DiverseSoftQ(attackers, CPU), team, Force(attackers, 1), 25_000, (0, 1))
        trial = Trial(attackers)
        assert episodes(CUES).score(team, Force(trial, 1)).spent.seized_actions > 0.9
        divergences.append(jensen_shannon(attackers.distributions(trial.strikes)).mean().item())
    assert divergences[1] > 2 * divergences[0]


def test_attackers_that_never_strike_can_still_be_archived(tmp_path):
    timid = {"defense.attacker.smoothing": 0, "defense.attacker.strike_rate": 1e-9, "defense.attacker.temperature": 9}
    (record,) = run("romance", task="spread", budget="smoke", set=timid, out=tmp_path)
    assert [line["archive"] for line in record.training_log if "archive" in line] == [1, 1]
