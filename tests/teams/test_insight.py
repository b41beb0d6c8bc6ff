"""What a team can and cannot know about a traitor."""

import pytest
import torch
from support import CPU, arena_for, collect, lively_team, maker, play, scrambled

from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.attacks import scripted
from marlrobust_bench.attacks.partners import EarlierTeams
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.off_policy import Chunks
from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.settings.learners import MaddpgSettings, PpoSettings, QmixSettings
from marlrobust_bench.settings.teams import BeliefSettings, CapeSettings
from marlrobust_bench.teams.belief import Belief
from marlrobust_bench.teams.cape import Cape, QueryBlock
from marlrobust_bench.teams.silent import SilentTeam

INSIGHTS = {
    "belief": lambda spec: Belief(spec, BeliefSettings(hidden=8)),
    "cape": lambda spec: Cape(spec, CapeSettings(width=8, window=4)),
    "deep cape": lambda spec: Cape(spec, CapeSettings(width=8, window=4, blocks=2)),
}
every_insight = pytest.mark.parametrize("kind", INSIGHTS)


def team_with(kind, spec):
    return lively_team(spec, SilentTeam, INSIGHTS[kind](spec))


def codes_over(insight, history):
    memory, codes = torch.zeros(*history.shape[1:3], insight.memory_size), []
    for obs in history:
        code, memory = insight(obs, memory)
        codes.append(code)
    return torch.stack(codes)


@every_insight
def test_a_code_depends_on_the_agents_own_past_and_never_on_the_future(kind):
    insight, history = scrambled(INSIGHTS[kind](maker("spread").spec)), torch.randn(9, 1, 3, 18)
    changed = history.clone()
    changed[3, 0, 1] += 1
    moved = (codes_over(insight, history) != codes_over(insight, changed)).any(-1)[:, 0]
    last = 8 if kind == "belief" else 3 + 4 - 1
    assert moved.nonzero().tolist() == [[step, 1] for step in range(3, last + 1)]


@every_insight
def test_a_team_is_never_told_who_the_traitor_is(kind):
    """Beside a traitor that happens to act as the team would, every preference is as in a clean episode."""
    make_task = maker("battle-3m")
    team = team_with(kind, make_task.spec)
    clean, betrayed = (play(arena_for(make_task, team, threat), 40) for threat in (None, Swap(EarlierTeams([team]))))
    assert betrayed[0].takeover.seized.any()
    for first, second in zip(clean, betrayed, strict=True):
        assert torch.equal(first.decision.preferences, second.decision.preferences)


@every_insight
def test_the_ratio_stays_one_when_the_insight_has_moved_and_reward_never_moves_it(kind):
    make_task = maker("spread")
    team = team_with(kind, make_task.spec)
    learner, arena = Ppo(team, make_task.spec, PpoSettings(), CPU), arena_for(make_task, team, Swap(scripted.idle))
    collect(arena, learner, 3)
    rollout = collect(arena, learner, 30)
    weights = [weight.clone() for weight in scrambled(team.insight).parameters()]
    ratios = learner.log_ratio(team.replay(rollout.turn.inputs).policy, rollout.turn)
    assert ratios.abs().max() < 1e-4
    learner.update(rollout)
    assert all(map(torch.equal, weights, team.insight.parameters(), strict=True))
    assert team.embed[0].weight.grad[:, make_task.spec.obs_size :].any()


@pytest.mark.parametrize(
    "settings", [PpoSettings(), QmixSettings(), MaddpgSettings(batch=32)], ids=lambda s: type(s).__name__
)
@pytest.mark.parametrize("task", ["battle-3m", "spread"])
def test_a_traitors_steps_give_the_teams_actor_no_gradient(task, settings):
    make_task = maker(task)
    team = team_with("cape", make_task.spec)
    learner = make_learner(team, settings, make_task)
    rollout = collect(arena_for(make_task, team, Swap(scripted.random_actions), envs=32), learner, 8)
    turn, before, after, takeover = rollout
    if isinstance(learner, Ppo):
        batch = learner.batch(rollout)
    else:
        batch = Chunks(turn, before.state, after.reward, after.terminated, after.truncated)
    seen = turn.inputs.obs.requires_grad_()
    learner.loss(batch).backward()
    assert not seen.grad[takeover.traitors].any()
    assert seen.grad[turn.active].any(-1).float().mean() > 0.8


def test_the_global_encoder_pools_only_the_loyal():
    cape, codes = scrambled(INSIGHTS["cape"](maker("spread").spec)), torch.randn(1, 3, 6)
    loyal = torch.tensor([[True, False, True]])
    pooled = cape.pooled(codes, loyal)
    assert pooled.norm().item() == pytest.approx(1)
    assert torch.equal(cape.pooled(codes + ~loyal[..., None], loyal), pooled)
    assert not torch.allclose(cape.pooled(codes + loyal[..., None], loyal), pooled)


def test_a_query_block_is_a_transformer_block_read_at_one_token():
    block = scrambled(QueryBlock(8))
    whole = torch.nn.TransformerEncoderLayer(8, 4, 16, dropout=0, batch_first=True, norm_first=True)
    whole.norm1, whole.norm2, whole.linear1, whole.linear2 = block.norm, block.feed[0], block.feed[1], block.feed[3]
    attention = whole.self_attn
    attention.in_proj_weight.data = torch.cat([block.query.weight, block.keys.weight, block.values.weight])
    attention.in_proj_bias.data = torch.cat([block.query.bias, torch.zeros(16)])
    attention.out_proj.load_state_dict(block.out.state_dict())
    tokens, valid = torch.randn(2, 5, 8), torch.tensor([[False, True, False, True, True]] * 2)
    torch.testing.assert_close(block(tokens[:, 0], tokens, valid), whole(tokens, src_key_padding_mask=~valid)[:, 0])
