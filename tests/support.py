"""Small teams, tasks and arenas for the tests."""

import contextlib

import torch

from marlrobust_bench import run
from marlrobust_bench.arena.rollout import Arena
from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.arena.takeovers import Force, Swap
from marlrobust_bench.arena.threats import Cut, Deceive, Forge
from marlrobust_bench.attacks import scripted
from marlrobust_bench.attacks.forcers import Forcer
from marlrobust_bench.attacks.forgers import Liar, RawForger, Shouter
from marlrobust_bench.attacks.isolator import Isolator
from marlrobust_bench.attacks.masker import Masker
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.attacks.white_box import WhiteBoxDeceiver, WhiteBoxForger
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.catalog import TASKS
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.defenses.ame import Ablation
from marlrobust_bench.learners import trainer
from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.tasks.contract import Task, TaskMaker, TaskSpec
from marlrobust_bench.teams.i2c import I2cTeam
from marlrobust_bench.teams.t2mac import T2macTeam
from marlrobust_bench.teams.tarmac import TarmacTeam

CPU = torch.device("cpu")
MESSAGE_SIZE = 4
# Every rule once, at sizes that keep a slow test quick.
SAMPLE_TASKS = [*(name for name in TASKS.entries if not name.startswith("battle-")), "battle-1c1s1z1r1m1v"]


def maker(task, device=CPU):
    return make_plan(task=task).task_maker(device)


def random_legal(step):
    return torch.rand(step.legal.shape).where(step.legal.cpu(), -1).argmax(-1)


def scrambled(network, scale=0.4):
    """New networks are nearly indifferent, and would hide most faults."""
    with torch.no_grad():
        for weight in network.parameters():
            weight.add_(scale * torch.randn_like(weight))
    return network


TALKERS = (T2macTeam, I2cTeam, TarmacTeam)


def lively_team(spec, kind=T2macTeam, insight=None):
    """A team whose messages sway it and whose gates open and close."""
    team = scrambled(kind(spec, TeamSettings(hidden=8, message_size=MESSAGE_SIZE), insight))
    team.schedule(1.0)
    return team


def arena_for(make_task, team, threat=None, envs=8, seed=0):
    return Arena(make_task(envs, seed), team, threat, RandomStream(seed + 1, envs, make_task.device))


def play(arena, steps):
    return [arena.play(arena.task.snapshot()) for _ in range(steps)]


def collect(arena, learner, length):
    return arena.collect(length, {learner.player: learner.explore})[learner.player]


def episodes(make_task, count=500, batch=500):
    return Episodes(make_task, seed=7, count=count, batch=batch)


def results(record):
    """Everything but the timings."""

    def untimed(value):
        if isinstance(value, dict):
            return {
                key: untimed(part) for key, part in value.items() if key not in ("seconds", "train_seconds", "created")
            }
        return [untimed(part) for part in value] if isinstance(value, list) else value

    return untimed(record.model_dump())


def run_with_stops(monkeypatch, *names, **options):
    """The record of a run of 15 to 24 updates that is interrupted at every fifth."""
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)

    class Stopper(Watcher):
        updates = 0

        def advanced(self, label, steps):
            self.updates += steps > 0
            if steps and self.updates % 5 == 0:
                raise KeyboardInterrupt

    stopper, records = Stopper(), None
    while records is None:
        assert stopper.updates <= 24
        with contextlib.suppress(KeyboardInterrupt):
            records = run(*names, watcher=stopper, **options)
    assert stopper.updates >= 15
    return records[0]


THREATS = {
    "clean": lambda spec: None,
    "uniform": lambda spec: Forge(scripted.uniform_noise, 2),
    "extreme": lambda spec: Forge(scripted.extreme_values, 2, bound=0.3),
    "flip": lambda spec: Forge(scripted.sign_flip, 1),
    "replay": lambda spec: Forge(scripted.replay_old, 2),
    "raw": lambda spec: Forge(scrambled(RawForger(spec, 2, 8, MESSAGE_SIZE)), 2),
    "shout": lambda spec: Forge(scrambled(Shouter(spec, 2, 8, MESSAGE_SIZE)), 2),
    "lie": lambda spec: Forge(scrambled(Liar(spec, 2, 8)), 2),
    "pgd": lambda spec: Forge(WhiteBoxForger("away", 2), 2),
    "observation": lambda spec: Deceive(WhiteBoxDeceiver("worst", 2), 0.1),
    "ablation": lambda spec: Ablation(2),
    "random cuts": lambda spec: Cut(scripted.random_cuts, 0.25, clean_share=0.5),
    "busiest": lambda spec: Cut(scripted.busiest_first, 0.25),
    "masker": lambda spec: Cut(scrambled(Masker(spec, 8, 0.25, mask_cost=0.01)), 0.25),
    "isolator": lambda spec: Cut(scrambled(Isolator(spec, 8)), 0.25),
    "random teammate": lambda spec: Swap(scripted.random_actions, chance=0.5),
    "traitors": lambda spec: Swap(scrambled(Traitors(spec, 8, traitors=2)), 2),
    "switching": lambda spec: Swap(scrambled(Traitors(spec, 8, members=3)), period=4),
    "random strikes": lambda spec: Force(scripted.random_strikes, 3),
    "forcer": lambda spec: Force(scrambled(Forcer(spec, 8, chooses=True)), 3),
}
PPO_ATTACKERS = ("raw", "shout", "lie", "isolator", "traitors", "switching", "forcer")


class CueTask(Task):
    """Two agents each see a cue at the first step only, and are paid for repeating it at every step.

    Action 2 is never legal. Half of the episodes last one step and are lost; the others last four and are won.
    """

    def __init__(self, envs, device, seed, first_slot):
        spec = TaskSpec(
            agents=2,
            obs_size=2,
            state_size=3,
            actions=3,
            horizon=4,
            has_agent_rewards=False,
            decoys=torch.eye(2),
            distance_norm=2,
        )
        super().__init__(spec, envs, device)
        self.random = RandomStream(seed, envs, device, first_slot)
        self.cue, self.long = torch.zeros(envs, 2, dtype=torch.int64), torch.zeros(envs, dtype=torch.bool)
        self.now.legal[..., 2] = False
        self.restart()

    def restart(self):
        self._begin(torch.ones(self.envs, dtype=torch.bool))

    def advance(self, actions):
        assert (actions != 2).all()
        now = self.now
        now.clock.add_(1)
        now.reward.copy_((actions == self.cue).float().mean(-1))
        now.terminated.copy_(~self.long | (now.clock == 4))
        now.won.copy_(now.terminated & self.long)
        self._begin(now.terminated)

    def _begin(self, fresh):
        now, coins = self.now, self.random.uniform(3) < 0.5
        self.cue.copy_(coins[:, :2].long().where(fresh[:, None], self.cue))
        self.long.copy_(coins[:, 2].where(fresh, self.long))
        now.clock.masked_fill_(fresh, 0)
        now.obs.copy_(torch.eye(2)[self.cue] * fresh[:, None, None])
        now.state.copy_(torch.cat([self.cue, now.clock[:, None] / 4], -1))

    def tensors(self):
        return {**self.now._asdict(), "cue": self.cue, "long": self.long, "random": self.random.counters}


CUES = TaskMaker(CueTask, CPU)
