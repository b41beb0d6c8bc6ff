"""Every public name and what it stands for. Nothing here imports torch until an entry is loaded."""

from dataclasses import dataclass

from marlrobust_bench.catalog.entries import Catalog, DefenseEntry, Entry
from marlrobust_bench.catalog.tasks import TASKS as TASKS
from marlrobust_bench.settings import CutTrainingSettings, DmacSettings

BUDGETS = ("smoke", "quick", "full")
BACKBONES = {"mappo": "ppo", "qmix": "qmix"}
"""Each with the section of the settings that shapes it."""
DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Track:
    task: str
    comm: str


TRACKS = {"messages": Track(task="rendezvous", comm="t2mac")}

COMMS = Catalog(
    "kind of message",
    Entry("silent", "no messages", "teams.silent:SilentTeam"),
    Entry("t2mac", "evidence fused by Dempster's rule, with learned gates", "teams.t2mac:T2macTeam"),
)
DEFENSES = Catalog(
    "defense",
    DefenseEntry("none", "the undefended team", "defenses.none:Undefended"),
    DefenseEntry("random", "fine-tuned under random cuts", "defenses.random:RandomCuts", CutTrainingSettings),
    DefenseEntry("dmac", "fine-tuned against a masker that cuts critical links", "defenses.dmac:Dmac", DmacSettings),
)
ATTACKS = Catalog(
    "attack",
    Entry("none", "clean episodes", "attacks.suites:NONE"),
    Entry("heuristic", "forged messages: uniform noise, extreme values, sign flip, replay", "attacks.suites:HEURISTIC"),
    Entry(
        "learned", "forged messages: raw forgers and liars, trained afresh and transferred", "attacks.suites:LEARNED"
    ),
    Entry("mask", "cut links: random, busiest first, a trained masker", "attacks.suites:MASK"),
)
