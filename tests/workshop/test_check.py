"""Each check passes what `new` writes, and fails a method that has its fault."""

import pytest

from marlrobust_bench import UsageError, check, new

BRIEF = {"team.steps": 1280, "attack.steps": 1280}
IMPORTS = """
import torch
from marlrobust_bench import *
from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.arena.threats import Proposal
from marlrobust_bench.teams.guard import Guard
"""
GUARDED = """
class Own(Guard):
    calls = 0
    def forward(self, weigh, features, inbox, guarding, soft):
        messages, links = inbox.messages, inbox.open.float()
        {}
        return weigh(messages, links[..., None, :]).merged()

class Mine(Defense):
    def own_guard(self, sizes, team):
        return Own()
    def train(self, context):
        context.train(context.team, context.steps_left)
"""
DEFENSE = "class Mine(Defense):\n    default_track = 'teammates'\n    def train(self, context):\n        {}"
POLICY = """
class Mine(TeamPolicy):
    def __init__(self, sizes):
        super().__init__(sizes)
        self.actions = sizes.actions
        {}
    def act(self, features, messages, heard):
        {}
"""
ATTACK = "class Mine(Attack):\n    threat, calls = {!r}, 0\n    def forward(self, scene, offered):\n        {}"
LEGAL, APART, RELOADS, PEEKS = (
    "legal actions",
    "no state between episodes",
    "weights reload",
    "no peeking at the attacker",
)


@pytest.mark.parametrize("kind", ["defense", "attack", "team"])
def test_what_new_writes_passes(kind, tmp_path):
    found = check(new(kind, kind, folder=tmp_path), set=BRIEF)
    assert (len(found), any(found.values())) == (5, False)


def test_new_overwrites_nothing_and_takes_no_path(tmp_path):
    (tmp_path / "mine.py").write_text("my work")
    for name, said in (("mine", "exists already"), ("../mine", "bad name"), ('a"""b', "bad name")):
        with pytest.raises(UsageError, match=said):
            new(name, folder=tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["my work"]


FAULTS = {
    "shape": (GUARDED.format("links = links * (messages.shape[1] == 1)"), PEEKS, "knows who forges"),
    "closed links": (GUARDED.format("links = torch.ones_like(links)"), PEEKS, "closed links"),
    "other inboxes": (GUARDED.format("messages = messages.mean(1, keepdim=True)"), PEEKS, "teammates were told"),
    "other views": (GUARDED.format("links = links + 1"), PEEKS, "all links cut"),
    "pools": ("import marlrobust_bench.benchmark.pools\n" + DEFENSE.format("pass"), PEEKS, "test pools"),
    "counter": (GUARDED.format("self.calls += 1; messages = messages * (self.calls % 7)"), APART, "other episodes"),
    "batch": (GUARDED.format("messages = messages - messages.mean(0)"), APART, "others in the batch"),
    "hook": (DEFENSE.format("context.team.head.register_forward_hook(lambda *io: -io[2])"), RELOADS, "differently"),
    "new part": (DEFENSE.format("context.team.extra = torch.nn.Linear(1, 1)"), RELOADS, "extra.weight"),
    "illegal traitor": (
        DEFENSE.format("context.train(context.team, 320, Swap(lambda scene, seats: seats.slots * 0 + 6))"),
        LEGAL,
        "its attack in training",
    ),
    "illegal choice": (
        POLICY.format("", "return torch.eye(self.actions)[-1].log().expand(len(features), -1)"),
        LEGAL,
        "wants action 8",
    ),
    "unloaded": (
        POLICY.format("self.net = torch.nn.Linear(sizes.obs_size, sizes.actions)", "return self.net(features)"),
        RELOADS,
        "random ones",
    ),
    "crash": (DEFENSE.format("context.trian()"), "runs", "line 10: AttributeError"),
    "illegal proposal": (ATTACK.format("swap", "return offered.slots * 0 + 6"), LEGAL, "illegal actions"),
    "illegal force": (ATTACK.format("forced", "return scene.now.clock * 0, offered.worst * 0"), LEGAL, "illegal"),
    "pairs": (ATTACK.replace(", offered", "").format("mask", "return scene.now.obs"), "runs", "shape [16, 36], but"),
    "no pair": (
        ATTACK.format("forced", "return offered.worst"),
        "runs",
        "shape [16] and [16, 3], but returned [16, 3]",
    ),
    "too many": (DEFENSE.format("context.train(context.team, 320, Swap(None, 99))"), "runs", "cannot have 99"),
    "nan": (ATTACK.format("observation", "return offered.low * torch.nan"), LEGAL, "NaN"),
    "attack counter": (
        ATTACK.format("observation", "self.calls += 1; return offered.low + self.calls / 1000"),
        APART,
        "after others",
    ),
    "meddler": (
        ATTACK.format("forgery", "scene.speech.messages.zero_(); return Proposal(offered.honest[:, None])"),
        "keeps to its threat",
        "work on copies",
    ),
}


@pytest.mark.parametrize(("code", "failed", "said"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found(tmp_path, code, failed, said):
    (tmp_path / "mine.py").write_text(IMPORTS + code)
    assert said in " ".join(check(tmp_path / "mine.py", set=BRIEF)[failed])


@pytest.mark.parametrize(("defense", "comm"), [("ame", "t2mac"), ("r-macrl", "i2c"), ("eir-mappo", "tarmac")])
def test_built_in_guards_and_beliefs_raise_no_false_alarm(defense, comm):
    assert not any(check(defense, comm=comm, task="traffic-easy", set={"team.steps": 6400}).values())
