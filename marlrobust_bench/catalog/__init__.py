"""Every public name and what it stands for. Nothing here imports torch until an entry is loaded."""

from dataclasses import dataclass
from functools import partial

from marlrobust_bench.catalog.defenses import DEFENSES as DEFENSES
from marlrobust_bench.catalog.entries import BACKBONES as BACKBONES
from marlrobust_bench.catalog.entries import AttackEntry, Catalog, Entry
from marlrobust_bench.catalog.tasks import TASKS as TASKS

BUDGETS = ("smoke", "quick", "full")
BOARD_SEEDS = {"smoke": 1, "quick": 3, "full": 5}
"""A board's seeds are 0 and those that follow it."""
DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Track:
    task: str
    comm: str


TRACKS = {
    "messages": Track(task="rendezvous", comm="t2mac"),
    "teammates": Track(task="battle-3m-h65", comm="silent"),
}

COMMS = Catalog(
    "kind of message",
    Entry("silent", "no messages", "teams.silent:SilentTeam"),
    Entry("t2mac", "evidence fused by Dempster's rule, with learned gates", "teams.t2mac:T2macTeam"),
    Entry("i2c", "observations, sent on request where a teammate's action matters", "teams.i2c:I2cTeam"),
    Entry("tarmac", "broadcast keys and values, weighed by attention and remembered", "teams.tarmac:TarmacTeam"),
)

_on_messages, _on_teammates = partial(AttackEntry, track="messages"), partial(AttackEntry, track="teammates")
ATTACKS = Catalog(
    "attack",
    AttackEntry("none", "clean episodes", "attacks.suites:NONE"),
    _on_teammates(
        "swap", "one traitor: idle, random, the held-out pool, trained afresh", "attacks.suites:SWAP", "swap"
    ),
    _on_teammates(
        "switch",
        "a traitor whose policy keeps changing: the held-out pool, a fresh pool",
        "attacks.suites:SWITCH",
        "switch",
    ),
    _on_teammates("multi", "two traitors, tried as under swap", "attacks.suites:MULTI", "multi"),
    _on_teammates("forced", "a few overridden actions: random, trained afresh", "attacks.suites:FORCED", "forced"),
    _on_teammates(
        "partners",
        "no attack: one teammate is an earlier checkpoint of the team",
        "attacks.suites:PARTNERS",
        unranked="partners are not adversaries",
        in_all=False,
    ),
    _on_messages(
        "heuristic",
        "forged messages: uniform noise, extreme values, sign flip, replay, silence",
        "attacks.suites:HEURISTIC",
        "forgery",
    ),
    _on_messages(
        "learned",
        "forged messages: raw forgers and liars, trained afresh and transferred",
        "attacks.suites:LEARNED",
        "forgery",
    ),
    _on_messages(
        "pgd", "forged messages: gradient steps on the team's weights, and a search", "attacks.suites:PGD", "forgery"
    ),
    _on_messages(
        "mask", "cut links: random, busiest first, a trained masker and isolator", "attacks.suites:MASK", "mask"
    ),
    AttackEntry(
        "observation",
        "every observation moved a little: noise, gradient steps",
        "attacks.suites:OBSERVATION",
        "observation",
        unranked="observations belong to neither track",
    ),
)

THREATS = {entry.threat: entry for entry in reversed(ATTACKS.entries.values()) if entry.threat}
"""Each threat model's first attack."""


def ranked_attacks(track: str, talks: bool = True) -> list[str]:
    """Those behind a rank. Attacks on messages cannot touch a team that is silent."""
    entries = ATTACKS.entries.values() if talks or track != "messages" else ()
    return [entry.name for entry in entries if entry.track == track and not entry.unranked]
