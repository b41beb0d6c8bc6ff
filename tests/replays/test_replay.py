import numpy as np
import pytest
import torch
from PIL import Image, ImageColor, ImageSequence
from support import SAMPLE_TASKS, maker, random_legal

from marlrobust_bench import UsageError, new, replay, run
from marlrobust_bench.benchmark.running import workspace
from marlrobust_bench.benchmark.stored import trial_of
from marlrobust_bench.replays.animation import ROLES
from marlrobust_bench.replays.episode import worst_episode
from marlrobust_bench.replays.scenery import sketch


def episode_of(record, folder):
    trial = trial_of(record, workspace(folder, "cpu"))
    return trial, worst_episode(trial, record.strongest)


def test_the_episode_is_the_worst_of_those_scored_and_its_forgers_are_marked(smoke_run):
    trial, episode = episode_of(smoke_run[1][2], smoke_run[0])
    threat = next(each.threat for each in trial.tries() if each.name == smoke_run[1][2].strongest)
    returns = trial.scoring.play(trial.team, threat)["return"]
    assert returns.mean() == pytest.approx(smoke_run[1][2].mean_return)
    assert (episode.frames[-1].returned, episode.won, len(episode.frames)) == (pytest.approx(returns.min()), False, 11)
    for frame in episode.frames[:-1]:
        assert list(frame.roles.values()) == ["forger"] * 2
        assert {sender for sender, _ in frame.forged} <= frame.roles.keys()
    assert any(frame.forged for frame in episode.frames)


def test_cut_links_are_marked_within_their_budget(smoke_run):
    frames = episode_of(smoke_run[1][4], smoke_run[0])[1].frames
    assert max(len(frame.cut) for frame in frames) == 36 // 4


def test_the_gif_shows_the_traitor_in_every_step(tmp_path):
    options = {"task": "rendezvous", "budget": "smoke", "out": tmp_path, "set": {"team.steps": 1280}}
    file = new("lazy", "attack", folder=tmp_path)
    file.write_text(
        file.read_text().replace('"forgery"', '"swap"').replace("assert scene", "return forgers.slots * 0 #")
    )
    run("none", file, **options)
    with pytest.raises(UsageError, match=r"needs the code of the attack lazy\.py"):
        replay(tmp_path, output=tmp_path / "worst.gif")
    with Image.open(replay(tmp_path, attack=file, output=tmp_path / "worst.gif")) as gif:
        boards = [np.asarray(frame.convert("RGB"), int)[:-40] for frame in ImageSequence.Iterator(gif)]
    red = [(abs(board - ImageColor.getrgb(ROLES["traitor"])).max(-1) < 25).sum() for board in boards]
    assert (len(red), min(red) > 100) == (11, True)


@pytest.mark.parametrize("name", SAMPLE_TASKS)
def test_every_task_is_sketched_with_its_living_agents(name):
    task = maker(name)(4, 0)
    for _ in range(6):
        task.advance(random_legal(task.now))
    agents, things = sketch(task.world, 2, task.spec.agents)
    assert list(agents) == torch.nonzero(task.now.alive[2])[:, 0].tolist()
    assert all(thing.colour for thing in things)
    assert things
