from itertools import product

import pytest
import torch
from support import CPU, CUES, THREATS, arena_for, collect, episodes, lively_team, maker

from marlrobust_bench.arena.threats import within_budget
from marlrobust_bench.learners.off_policy import Chunks, chunk_targets
from marlrobust_bench.learners.qmix import Mixer, Qmix
from marlrobust_bench.learners.replay import ChunkBuffer
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.settings.learners import QmixSettings
from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.teams.silent import SilentTeam


@pytest.mark.parametrize(("units", "most_cuts"), [(4, 4), (1, 2)])
def test_each_units_greedy_choice_is_the_best_joint_action_also_under_a_budget(units, most_cuts):
    mixer = Mixer(units, 3, 8, 16).double()
    joint_actions = torch.tensor([actions for actions in product((0, 1), repeat=4) if sum(actions) <= most_cuts])
    for _ in range(30):
        values, state = torch.randn(4, 2).double() / 4, torch.randn(3).double()
        best = joint_actions[mixer(values[torch.arange(4), joint_actions], state).argmax()]
        greedy = within_budget(values[:, 1] - values[:, 0], torch.ones(4, dtype=torch.bool), most_cuts / 4)
        assert torch.equal(best, greedy.long())


@pytest.mark.parametrize(
    ("ending", "trace", "expected"),
    [
        ("terminated", 0, {0: 1 + 10, 1: 2, 2: 3 + 20}),
        ("terminated", 1, {0: 1 + 1, 1: 2, 2: 3 + 20}),
        # Step 1 is the last real observation: step 0 bootstraps from it, and never from step 2.
        ("truncated", 1, {0: 1 + 10, 2: 3 + 20}),
        (None, 1, {0: 1 + (2 + 23 / 2) / 2, 1: 2 + 23 / 2, 2: 3 + 20}),
    ],
)
def test_joint_targets_by_hand(ending, trace, expected):
    flags = {name: torch.tensor([[False], [name == ending], [False], [False]]) for name in ("terminated", "truncated")}
    chunks = Chunks(None, None, torch.tensor([[1.0], [2], [3], [4]]), **flags)
    targets, known = chunk_targets(chunks, torch.tensor([[10.0], [20], [30], [40]]), 0.5, trace)
    assert {step: targets[step].item() for step in range(4) if known[step]} == expected


def test_the_buffer_samples_only_what_it_holds_and_drops_the_oldest():
    buffer, everywhere = ChunkBuffer(rollouts=2, megabytes=1, envs=2, device=CPU), torch.linspace(0.01, 0.99, 20)
    for newest, held in ((1, [1]), (2, [1, 2]), (3, [2, 3])):
        chunk = (torch.full((5, 2), newest),)
        buffer.add(chunk)
        assert buffer.sample(chunk, everywhere)[0].unique().tolist() == held


def test_absent_agents_stay_out_of_the_loss():
    make_task = maker("traffic-easy")
    team, threat = lively_team(make_task.spec), THREATS["masker"](make_task.spec)
    learner = Qmix(threat.attack, make_task.spec, QmixSettings(), CPU)
    turn, before, after, _ = collect(arena_for(make_task, team, threat), learner, 12)
    chunks = Chunks(turn, before.state, after.reward, after.terminated, after.truncated)
    assert not turn.action[~turn.active].any()
    loss = learner.loss(chunks)
    turn.inputs.features[~before.alive] += 7
    assert learner.loss(chunks) == loss
    turn.inputs.features[before.alive] += 7
    assert learner.loss(chunks) != loss


def test_a_recurrent_team_learns_to_remember_a_cue():
    team = SilentTeam(CUES.spec, TeamSettings(hidden=16))
    settings = QmixSettings(envs=32, length=8, updates=4, discount=0.5)
    Trainer(CUES, seed=0).train(Qmix(team, CUES.spec, settings, CPU), team, None, 16_000, (0, 1))
    tallies = episodes(CUES).play(team)
    assert torch.equal(tallies["return"], 1 + 3 * tallies["won"])


def test_the_buffer_keeps_only_the_latest_rollouts_that_fit_its_memory():
    buffer = ChunkBuffer(rollouts=100, megabytes=0.001, envs=2, device=CPU)
    for number in range(9):
        buffer.add(torch.full((50, 2), float(number)))  # 400 bytes
    assert buffer.sample(torch.empty(0), torch.rand(200)).unique().tolist() == [7, 8]
