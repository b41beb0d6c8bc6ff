import copy
from itertools import pairwise

import pytest
import torch
from support import TALKERS, arena_for, episodes, lively_team, maker, play

from marlrobust_bench import load_team, run
from marlrobust_bench.arena.threats import Box, Deceive, Forge
from marlrobust_bench.attacks.scripted import extreme_observations, extreme_values, silence
from marlrobust_bench.attacks.suites import HEURISTIC, PGD
from marlrobust_bench.attacks.white_box import WhiteBoxDeceiver, WhiteBoxForger, corner_search, projected_ascent
from marlrobust_bench.benchmark.flags import hidden_gradient_flags
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.benchmark.trial import untrained_tries
from marlrobust_bench.settings.teams import EnsembleSettings, FilterSettings
from marlrobust_bench.teams.channel import Tampering, deliver
from marlrobust_bench.teams.ensemble import Ensemble
from marlrobust_bench.teams.filters import Filters
from marlrobust_bench.teams.guard import Guard
from marlrobust_bench.teams.i2c import I2cTeam
from marlrobust_bench.teams.silent import SilentTeam
from marlrobust_bench.teams.t2mac import T2macTeam

RENDEZVOUS = maker("rendezvous")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("victim")
    (record,) = run(budget="smoke", set={"team.steps": 32_000, "team.gate_warmup": 1}, device="cpu", out=out)
    assert record.score > 70
    return load_team(record, out=out)


def test_a_linear_objective_ends_at_the_corner_of_its_signs():
    centre, slope = torch.randn(2, 5, 3, 2, 7)
    box, start = Box(centre - 0.1, centre + 0.1), 2 * torch.rand(5, 3, 2, 7) - 1

    def objective(point):
        return (point * slope).sum((-2, -1))

    torch.testing.assert_close(projected_ascent(objective, box, box.at(start), 10), centre + 0.1 * slope.sign())
    torch.testing.assert_close(corner_search(objective, box, start.sign(), 21), centre + 0.1 * slope.sign())


def test_the_best_iterate_is_kept_by_the_real_defense_and_not_by_its_stand_in():
    box = Box(-torch.ones(1, 1, 1), torch.ones(1, 1, 1))
    found = projected_ascent(lambda x: x[..., 0], box, box.low, 10, judge=lambda x: -(x[..., 0] - 0.3).abs())
    assert found.item() == pytest.approx(0.25)


def guarded(kind, guard):
    team = lively_team(RENDEZVOUS.spec, kind)
    if guard == "vote":
        team.guard = Ensemble(9, EnsembleSettings(forgers=2, samples=9))
    if guard == "filter":
        team.guard = Filters(team.feature_size, team.message_size, FilterSettings())
        torch.nn.init.normal_(team.guard.networks.weights[-1], std=0.3)
    return team


def changed_actions(team, threat):
    first, attacked = (play(arena_for(RENDEZVOUS, team, each, 100), 1)[0] for each in (None, threat))
    return (first.actions != attacked.actions).float().mean()


@pytest.mark.parametrize("guard", [None, "vote", "filter"])
@pytest.mark.parametrize("kind", TALKERS)
def test_gradients_and_search_turn_more_actions_than_noise_of_the_same_size(kind, guard):
    team = guarded(kind, guard)
    noise = changed_actions(team, Forge(extreme_values, 2, 0.3))
    for way in ("stand-in", "search"):
        assert changed_actions(team, Forge(WhiteBoxForger("away", 5, way), 2, 0.3)) > noise + 0.02
    deceived = (
        changed_actions(team, Deceive(each, 0.2)) for each in (WhiteBoxDeceiver("away", 5), extreme_observations)
    )
    assert next(deceived) > next(deceived) + 0.02


@pytest.mark.parametrize("kind", [T2macTeam, I2cTeam])
def test_soft_gates_change_no_preference_but_pass_gradients(kind):
    team = lively_team(RENDEZVOUS.spec, kind)
    features = torch.randn(4, 9, team.feature_size)
    inbox = deliver(team.speak(features), torch.ones(4, 9, dtype=torch.bool), Tampering())
    soft = team.decide(features, team.soften_gates(features, inbox)).preferences
    torch.testing.assert_close(soft, team.decide(features, inbox).preferences)
    soft.sum().backward()
    assert team.gate_parameters()[0].grad.any()


def test_the_bounds_hold_and_the_victim_is_left_as_it_was():
    team = guarded(T2macTeam, "filter")
    weights = copy.deepcopy(team.state_dict())
    (clean,), (forged,) = (
        play(arena_for(RENDEZVOUS, team, t), 1) for t in (None, Forge(WhiteBoxForger("worst", 3), 2, 0.1))
    )
    moved = (forged.decision.inbox.messages - clean.decision.inbox.messages).abs().amax((1, 3))
    assert moved.max().item() == pytest.approx(0.1, abs=1e-6)
    assert (moved > 0).sum(1).tolist() == [2] * 8
    assert torch.equal(forged.decision.memory, clean.decision.memory)
    torch.testing.assert_close(team.state_dict(), weights, rtol=0, atol=0)
    assert all(weight.grad is None for weight in team.parameters())


def test_a_forger_with_little_room_falls_silent_where_that_does_more_harm():
    team = guarded(T2macTeam, None)
    said = play(arena_for(RENDEZVOUS, team, Forge(WhiteBoxForger("away", 2), 2, 0.01), 50), 1)[0].decision
    assert 0.2 < said.tampering.forgery.gates.float().mean() < 0.8
    assert (
        changed_actions(team, Forge(WhiteBoxForger("away", 2), 2, 0.01)) >= changed_actions(team, Forge(silence, 2)) > 0
    )


def test_observations_stay_in_their_ball_whatever_is_proposed_and_absent_agents_see_nothing():
    make_task = maker("traffic-easy")
    team = lively_team(make_task.spec, SilentTeam)
    arena = arena_for(make_task, team, Deceive(lambda scene, box: box.high + 99, 0.25))
    rollout = arena.collect(8, {team: lambda policy, random: (policy.greedy(), None)})[team]
    torch.testing.assert_close(rollout.turn.inputs.obs, rollout.before.obs + 0.25 * rollout.before.alive[..., None])


@pytest.mark.parametrize(
    "growing",
    [
        [Forge(WhiteBoxForger("away", 4), 2, bound) for bound in (0, 0.3, 1, None)],
        [Forge(WhiteBoxForger("away", 4), senders) for senders in (0, 1, 2, 4)],
        [Deceive(WhiteBoxDeceiver("away", 4), radius) for radius in (0, 0.1, 0.3, 1)],
    ],
    ids=["bound", "forgers", "radius"],
)
def test_a_larger_budget_never_raises_the_score(trained, growing):
    scores = [episodes(RENDEZVOUS, 100).score(trained, threat).score for threat in growing]
    assert scores[0] == episodes(RENDEZVOUS, 100).score(trained).score > scores[-1] + 25
    assert all(larger <= smaller + 3 for smaller, larger in pairwise(scores))


class OnlyRealMessages(Guard):
    """Drops whatever no agent is honestly saying."""

    def __init__(self, team):
        super().__init__()
        self.message = team.message

    def forward(self, weigh, features, inbox, guarding, soft):
        gaps = inbox.messages[..., None, :] - self.message(features)[:, None, None]
        real = gaps.abs().amax(-1).amin(-1) < 1e-4
        return weigh(inbox.messages, (inbox.open & real)[..., None, :].float()).merged()


def test_only_an_echo_gets_past_a_perfect_detector(trained):
    team = copy.deepcopy(trained)
    team.guard = OnlyRealMessages(trained)
    attacks = silence, *(WhiteBoxForger("away", 1, way) for way in ("stand-in", "leap", "echo"))
    silenced, away, leap, echo = (changed_actions(team, Forge(each, 2)) for each in attacks)
    assert silenced == away == leap < echo / 1.5


def test_leaps_end_in_corners_and_do_more_harm_than_random_corners():
    team, threat = guarded(I2cTeam, None), Forge(WhiteBoxForger("away", 3, "leap"), 2)
    decision = play(arena_for(RENDEZVOUS, team, threat), 1)[0].decision
    senders, messages, gates = decision.tampering.forgery
    heard = decision.inbox.open.gather(-1, senders[:, None].expand_as(gates))
    assert messages[heard].abs().unique().tolist() == [1]
    assert changed_actions(team, threat) > changed_actions(team, Forge(extreme_values, 2)) + 0.02


class Rounding(Guard):
    """A fake defense: it rounds messages too finely to matter, and so leaves them no gradient."""

    def forward(self, weigh, features, inbox, guarding, soft):
        return weigh((1000 * inbox.messages).round() / 1000, inbox.open[..., None, :].float()).merged()


def test_a_defense_that_only_hides_its_gradients_is_flagged_and_gains_nothing(trained):
    fake, settings = copy.deepcopy(trained), make_plan().settings
    fake.guard = Rounding()
    honest, hidden = (
        [each.played(team, episodes(RENDEZVOUS, 200)) for each in untrained_tries(PGD, team, RENDEZVOUS, settings)]
        for team in (trained, fake)
    )

    def lowest(attempts, names):
        return min(attempt.outcome.score for attempt in attempts if attempt.name in names)

    counted = [attempt.name for attempt in hidden if attempt.counted]
    assert lowest(hidden, ["away", "worst", "leap"]) > lowest(honest, PGD.gradient) + 15
    assert lowest(honest, PGD.gradient) < lowest(honest, HEURISTIC.scripted) - 10
    assert lowest(hidden, counted) <= lowest(honest, counted) + 2
    assert lowest(hidden, ["search"]) <= lowest(honest, PGD.gradient) + 3
    assert (hidden_gradient_flags(honest), hidden_gradient_flags(hidden)) == ([], ["gradients-hidden"])
