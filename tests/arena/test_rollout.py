from itertools import pairwise

import pytest
import torch
from support import THREATS, arena_for, lively_team, maker, play


@pytest.mark.parametrize("task", ["rendezvous", "traffic-easy"])
@pytest.mark.parametrize("threat_name", THREATS)
def test_nothing_leaks_from_one_episode_into_the_next(task, threat_name):
    """A second episode goes as it would for a team and an attacker that had never played the first."""
    make_task = maker(task)
    team, threat, horizon = lively_team(make_task.spec), THREATS[threat_name](make_task.spec), make_task.spec.horizon
    veteran, newcomer = arena_for(make_task, team, threat), arena_for(make_task, team, threat)
    play(veteran, horizon)
    newcomer.restore(
        {name: tensor for name, tensor in (newcomer.state() | veteran.state()).items() if "memory." not in name}
    )
    for first, second in zip(play(veteran, horizon), play(newcomer, horizon), strict=True):
        assert torch.equal(first.decision.preferences, second.decision.preferences)


def test_a_new_car_has_no_memory_of_its_slots_last_car_and_an_old_car_has_its_own():
    make_task = maker("traffic-easy")
    team = lively_team(make_task.spec)
    played, reused = play(arena_for(make_task, team, envs=64), 19), 0
    for previous, moment in pairwise(played):
        new = moment.before.alive & (previous.after.departed | ~previous.before.alive)
        blank = team.encode(moment.before.obs, torch.zeros(64, 5, 8))[1]
        assert torch.equal((moment.decision.memory == blank).all(-1)[moment.before.alive], new[moment.before.alive])
        reused += int((new & previous.after.departed).sum())
    assert reused > 0
