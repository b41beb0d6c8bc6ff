"""Every built-in defense's name, track and backbones."""

from functools import partial

from marlrobust_bench.catalog.entries import Catalog, DefenseEntry
from marlrobust_bench.settings.defenses import (
    AmeSettings,
    DaagCapeSettings,
    DmacSettings,
    EirMappoSettings,
    LeagueSettings,
    M3ddpgSettings,
    RandomSettings,
    RapSettings,
    RMacrlSettings,
    RomanceSettings,
)

_league = partial(
    DefenseEntry,
    settings=LeagueSettings,
    backbones=("mappo",),
    on_track={"messages": {"defense.warm_up": 0.5, "defense.clean_share": 0.12}},
)

DEFENSES = Catalog(
    "defense",
    DefenseEntry("none", "the undefended team", "defenses.none:Undefended"),
    DefenseEntry(
        "random",
        "fine-tuned beside a random teammate, or on the message track under random cuts",
        "defenses.random:RandomFaults",
        RandomSettings,
        on_track={"teammates": {"defense.schedule_from": 0.25}},
    ),
    DefenseEntry(
        "m3ddpg",
        "learns as if teammates acted slightly against each agent",
        "defenses.m3ddpg:M3ddpg",
        M3ddpgSettings,
        track="teammates",
        backbones=("maddpg", "qmix"),
    ),
    DefenseEntry(
        "romance",
        "fine-tuned against an evolving archive of attackers that force a few actions",
        "defenses.romance.schedule:Romance",
        RomanceSettings,
        track="teammates",
        backbones=("qmix", "mappo", "maddpg"),
    ),
    DefenseEntry(
        "daag-cape",
        "fine-tuned against traitors of many styles, which an encoder learns to recognise",
        "defenses.daag_cape.schedule:DaagCape",
        DaagCapeSettings,
        track="teammates",
    ),
    DefenseEntry("rap", "fine-tuned against a population of traitors", "defenses.rap:Rap", RapSettings, "teammates"),
    DefenseEntry(
        "eir-mappo",
        "infers which teammate is hijacked, and acts on that belief",
        "defenses.eir_mappo:EirMappo",
        EirMappoSettings,
        track="teammates",
        backbones=("mappo",),
    ),
    DefenseEntry(
        "dmac", "fine-tuned against a masker that cuts critical links", "defenses.dmac:Dmac", DmacSettings, "messages"
    ),
    DefenseEntry(
        "ame",
        "votes over small subsets of its messages, with a certificate",
        "defenses.ame:Ame",
        AmeSettings,
        "messages",
    ),
    DefenseEntry(
        "r-macrl",
        "detects and reconstructs forged messages, with filters grown against attackers",
        "defenses.r_macrl.schedule:RMacrl",
        RMacrlSettings,
        track="messages",
    ),
    _league(
        "league",
        "mrbench's own: trained against a league of best responses, and learns which messages to trust",
        "defenses.league.schedule:League",
    ),
    _league(
        "oracle",
        "an unranked control: the league's team, but told who is compromised",
        "defenses.league.schedule:Oracle",
    ),
)
