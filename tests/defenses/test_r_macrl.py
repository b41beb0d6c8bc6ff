import json

import numpy as np
import pytest
import torch
from support import CPU, MESSAGE_SIZE, arena_for, collect, episodes, lively_team, maker, play, scrambled

from marlrobust_bench import load_team, run
from marlrobust_bench.arena.threats import Forge
from marlrobust_bench.attacks.scripted import extreme_values
from marlrobust_bench.defenses.r_macrl import schedule
from marlrobust_bench.defenses.r_macrl.attackers import Perturbers
from marlrobust_bench.defenses.r_macrl.filtering import Filtering, NewFilter
from marlrobust_bench.defenses.r_macrl.game import maximin
from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.settings.defenses import RMacrlSettings
from marlrobust_bench.settings.learners import PpoSettings
from marlrobust_bench.settings.teams import FilterSettings
from marlrobust_bench.teams.channel import Tampering, deliver
from marlrobust_bench.teams.filters import Filters
from marlrobust_bench.teams.guard import Guarding

SETTINGS = RMacrlSettings(forgers=2, filters=FilterSettings(members=3))


def filtered_team():
    team = lively_team(maker("rendezvous").spec).requires_grad_(False)
    team.guard = Filters(team.feature_size, MESSAGE_SIZE, SETTINGS.filters)
    return team


def test_unflagged_messages_pass_unchanged_and_a_perfect_filter_restores_the_clean_choice(monkeypatch):
    team, features, alive = filtered_team(), torch.randn(5, 9, 8), torch.ones(5, 9, dtype=torch.bool)
    clean = deliver(team.speak(features), alive, Tampering())
    forged = clean._replace(messages=clean.messages.where(torch.arange(9)[:, None] > 1, 1.0))

    def preferences(suspects):
        suspicion = (2.0 * (torch.arange(9) < suspects) - 1).expand(5, 9, 9)
        truth = clean.messages.where(torch.arange(9)[:, None] < 2, 0.3)
        monkeypatch.setattr(team.guard.networks, "inspect", lambda *_: (suspicion, truth))
        return team.decide(features, forged, Guarding(lots=torch.rand(5, 1))).preferences

    torch.testing.assert_close(preferences(0), team.decide(features, forged).preferences)
    torch.testing.assert_close(preferences(2), team.decide(features, clean).preferences)
    assert not torch.allclose(preferences(0), preferences(2))


def test_the_solver_by_hand():
    rock_paper_scissors = np.array([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]])
    assert maximin(rock_paper_scissors) == pytest.approx([1 / 3] * 3)
    assert maximin(np.vstack([rock_paper_scissors, rock_paper_scissors[0] - 1])) == pytest.approx([1 / 3] * 3 + [0])
    lopsided = np.array([[3.0, -1], [-2, 1]])
    assert (maximin(lopsided), maximin(-lopsided.T)) == (pytest.approx([3 / 7, 4 / 7]), pytest.approx([2 / 7, 5 / 7]))
    assert maximin(np.zeros((2, 2))).sum() == 1


def test_both_sides_draw_one_member_an_episode_from_their_mixtures():
    team = filtered_team()
    attackers = Perturbers(team, SETTINGS, 3)
    with torch.no_grad():  # the last filter flags everything, and the last attacker always says 1
        team.guard.networks.biases[-1][:, 0, 0] = torch.tensor([-9.0, 0, 9])
        attackers.network.biases[-1][:, 0, :MESSAGE_SIZE] = torch.tensor([-99.0, 0, 99])[:, None]
    team.guard.mixture.copy_(torch.tensor([0.8, 0, 0.2]))
    attackers.mixture.copy_(torch.tensor([0.3, 0, 0.7]))
    decisions = [each.decision for each in play(arena_for(maker("rendezvous"), team, Forge(attackers, 2), 1000), 11)]
    flags = torch.stack([each.verdict.flagged.float().mean((1, 2)) for each in decisions])
    said = torch.stack([(1 + each.tampering.forgery.messages.mean((1, 2, 3))) / 2 for each in decisions])
    for drawn, share in ((flags, 0.2), (said, 0.7)):
        assert drawn.unique().tolist() == [0, 1]
        assert (drawn[:10] == drawn[0]).all()
        assert not torch.equal(drawn[10], drawn[0])
        assert drawn[0].mean().item() == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize("who", ["filter", "attacker"])
def test_the_ratio_is_one_before_an_update_and_reward_reaches_every_output(who):
    make_task, team = maker("rendezvous"), filtered_team()
    settings = SETTINGS.model_copy(update={"detection_weight": 0, "reconstruction_weight": 0})
    player = scrambled(NewFilter(team, settings) if who == "filter" else Perturbers(team, settings), 0.1)
    threat = Filtering(Forge(extreme_values, 2), player) if who == "filter" else Forge(player, 2)
    learner = Ppo(player, make_task.spec, PpoSettings(entropy=0), CPU)
    rollout = collect(arena_for(make_task, team, threat), learner, 12)
    assert learner.log_ratio(player.replay(rollout.turn.inputs).policy, rollout.turn).abs().max() < 1e-4
    learner.loss(learner.batch(rollout)).backward()
    assert player.network.biases[-1].grad.all()


def test_a_filter_learns_to_tell_noise_from_honest_messages():
    make_task, team = maker("rendezvous"), filtered_team()
    team.voice.weight *= 0.2
    new, noise = NewFilter(team, SETTINGS), Forge(extreme_values, 2)
    learner = Ppo(new, make_task.spec, SETTINGS.learner.model_copy(update={"envs": 16}), CPU)
    Trainer(make_task, seed=0).train(learner, team, Filtering(noise, new), 3200, (0, 1))
    team.guard.networks.place(0, new.network.member(0))
    outcome = episodes(make_task, 100).score(team, noise)
    assert outcome.false_alarms < 0.05 < 0.95 < outcome.caught


def test_each_iteration_adds_a_row_and_a_column_and_trains_against_the_solved_mixtures(tmp_path, monkeypatch):
    phases, train = [], Trainer.train

    def spy(self, learner, team, threat, *arguments):
        opponents = threat.threat.attack if isinstance(threat, Filtering) else team.guard
        mixture = opponents and opponents.mixture.tolist()
        phases.append((type(learner.player), mixture, {name: t.clone() for name, t in team.state_dict().items()}))
        return train(self, learner, team, threat, *arguments)

    monkeypatch.setattr(Trainer, "train", spy)
    # Mixtures that tell the two sides apart, and are neither uniform nor the latest member.
    monkeypatch.setattr(schedule, "maximin", lambda game: solved(game))
    sides = iter([0.9, 0.6] * 3)

    def solved(game):
        first = next(sides)
        return np.ones(1) if len(game) == 1 else np.array([first, 1 - first, 0][: len(game)])

    (record,) = run("r-macrl", budget="smoke", set={"defense.filters.members": 3}, device="cpu", out=tmp_path)
    kinds, mixtures, weights = zip(*phases[2:], strict=True)
    assert kinds == (NewFilter, Perturbers, NewFilter, Perturbers, NewFilter)
    assert np.array(mixtures) == pytest.approx(np.array([[1, 0, 0]] * 3 + [[0.9, 0.1, 0], [0.6, 0.4, 0]]))

    tables = [np.array(json.loads(line["table"])) for line in record.training_log if "table" in line]
    assert [table.shape for table in tables] == [(1, 1), (2, 2), (3, 3)]
    assert (tables[2][:2, :2] == tables[1]).all()
    assert tables[2].all()
    for name, final in load_team(record, out=tmp_path).state_dict().items():
        if name.startswith("guard.networks"):
            assert torch.equal(final[:2], weights[3][name][:2])
            assert not torch.equal(final[2], weights[3][name][2])
        elif name != "guard.mixture":
            assert torch.equal(final, weights[0][name])
