from types import SimpleNamespace

import pytest
import torch
from support import CPU, arena_for, collect, maker

from marlrobust_bench import load_team
from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.attacks import scripted
from marlrobust_bench.compute.files import load_tensors, save_tensors
from marlrobust_bench.defenses.eir_mappo import BeliefStudent, HijackOdds
from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.settings.learners import PpoSettings
from marlrobust_bench.settings.teams import BeliefSettings, TeamSettings
from marlrobust_bench.shipped import LEADERBOARDS, zoo
from marlrobust_bench.teams.belief import Belief
from marlrobust_bench.teams.silent import SilentTeam


def test_the_belief_learns_to_name_a_scripted_traitor():
    """Loyal marines charge east, and the traitor stays behind."""
    make_task, settings = maker("battle-3m"), BeliefSettings(learning_rate=0.01)
    spec = make_task.spec
    team = SilentTeam(spec, TeamSettings(hidden=8), Belief(spec, settings))
    team.head.bias.data[4] = 5
    student = BeliefStudent(team.insight, settings, SimpleNamespace(spec=spec, envs=32, device=CPU))
    learner, arena = Ppo(team, spec, PpoSettings(), CPU), arena_for(make_task, team, Swap(scripted.idle), 32)
    named = []
    for _ in range(60):
        rollout = collect(arena, learner, 10)
        traitor = rollout.takeover.traitors.long().argmax(-1, keepdim=True)
        place_in_each_view = traitor - (traitor > torch.arange(spec.agents)).long()
        right = rollout.turn.inputs.codes.argmax(-1) == place_in_each_view
        named.append(right[rollout.turn.active & (rollout.before.clock > 2)[..., None]].float().mean())
        student.update(rollout)
    assert named[0] < 0.5
    assert named[-1] > 0.9


def test_a_stored_team_gets_its_beliefs_in_the_order_that_it_was_trained_with(tmp_path):
    tensors, description = load_tensors(
        LEADERBOARDS / zoo()["zoo:battle-3m-h65/eir-mappo/silent/mappo/quick/0"].team.path
    )
    obs, memory, beliefs = maker("battle-3m-h65")(1, 0).reset().obs, torch.ones(1, 3, 32), {}
    for version in (1, 2):
        description["recipe"]["protocol_version"] = version
        save_tensors(tmp_path / f"{version}.safetensors", tensors, description)
        beliefs[version] = load_team(tmp_path / f"{version}.safetensors").insight(obs, memory)[0][0]
    assert torch.equal(beliefs[2], beliefs[1].gather(1, torch.tensor([[1, 2, 0], [0, 2, 1], [0, 1, 2]])))


def test_the_slot_whose_loss_hurts_most_is_hijacked_most():
    odds = HijackOdds(SimpleNamespace(spec=SimpleNamespace(agents=2), envs=2, device=CPU))
    after = SimpleNamespace(reward=torch.tensor([[1.0, 1], [1, 2]]), finished=torch.tensor([[False] * 2, [True] * 2]))
    traitors = torch.eye(2, dtype=torch.bool).expand(2, 2, 2)
    odds.update(SimpleNamespace(after=after, takeover=SimpleNamespace(traitors=traitors)))
    assert odds.odds.tolist() == pytest.approx([0.7311 + 0.5, 0.2689 + 0.5], abs=1e-4)
