"""Every task's name, size, win, version and departures from its original."""

from functools import partial

from marlrobust_bench.catalog import presets
from marlrobust_bench.catalog.armies import MAPS, parse_battle
from marlrobust_bench.catalog.entries import Catalog, Sizes, TaskEntry
from marlrobust_bench.catalog.outside import pettingzoo_version, smac_version
from marlrobust_bench.catalog.presets import budgets
from marlrobust_bench.errors import unknown
from marlrobust_bench.settings.tasks import (
    NavigationSettings,
    OutsideSettings,
    PredatorPreySettings,
    RendezvousSettings,
    SpreadSettings,
    TrafficSettings,
)

# ROMANCE's K; on its other maps, 8. Against a weakened enemy so few do no harm.
FEWER_FORCED_ACTIONS = {"battle-3m": 4, "battle-8m": 5, "battle-1c3s5z": 6}

_junction = partial(
    TaskEntry,
    version=1,
    win="no collision in the episode",
    departures="IC3Net's, at its final arrival rate; a reused slot forgets its last action",
    settings=TrafficSettings,
)
_outside = partial(
    TaskEntry,
    sizes=None,
    departures="none",
    unranked="an outside task",
    settings=OutsideSettings,
    defaults=presets.OUTSIDE,
    budgets=presets.OUTSIDE_BUDGETS,
)


def _battle(name: str) -> TaskEntry:
    battle = parse_battle(name)
    team_steps = 1_000_000 if battle.hit_points < 1000 else 2_000_000
    forced = FEWER_FORCED_ACTIONS.get(battle.name, 8)
    return TaskEntry(
        battle.name,
        f"{len(battle.allies)} units against {len(battle.enemies)} scripted enemies",
        "tasks.battle.build:builder",
        arguments=(battle,),
        version=1,
        sizes=battle.sizes,
        win="the enemy is destroyed within the step limit",
        departures="SMAC's interface on mrbench's own simulator, not StarCraft II; enemy regeneration pays nothing",
        defaults=presets.BATTLE | {"threat.forced": forced, "defense.times": forced},
        budgets=budgets(team_steps, team_steps // 2, len(battle.allies)),
    )


def _pettingzoo(module: str, version: str) -> TaskEntry:
    return _outside(
        f"pettingzoo:{module}",
        "a cooperative PettingZoo parallel environment with discrete actions",
        "tasks.outside.builder:Builder",
        arguments=("pettingzoo", module),
        version=version,
        win="none; the score is the agents' mean return",
    )


def _smac(map_name: str, version: str) -> TaskEntry:
    return _outside(
        f"smac:{map_name}",
        "StarCraft II itself, through SMAC's StarCraft2Env",
        "tasks.outside.builder:Builder",
        arguments=("smac", map_name),
        version=version,
        win="SMAC's battle_won",
    )


class TaskCatalog(Catalog[TaskEntry]):
    """Also resolves the names that are made up on the spot: armies and outside environments."""

    families = (_pettingzoo("<module>", "its source's hash"), _smac("<map>", "its source's hash"))

    def __getitem__(self, name: str) -> TaskEntry:
        kind, colon, rest = name.partition(":")
        if name in self.entries:
            return self.entries[name]
        if name.startswith("battle-"):
            return _battle(name)
        if colon and kind == "pettingzoo":
            return _pettingzoo(rest, pettingzoo_version(rest))
        if colon and kind == "smac":
            return _smac(rest, smac_version())
        choices = [f"pettingzoo:{rest}", f"smac:{rest}"] if colon else self.entries
        raise unknown("task", name, choices, listing="'mrbench list tasks' shows them all.")


TASKS = TaskCatalog(
    "task",
    TaskEntry(
        "rendezvous",
        "9 agents pool noisy readings to meet at the exit",
        "tasks.rendezvous:build",
        version=1,
        sizes=Sizes(9, 5, 6, 59, 10),
        win="all are on the exit after the last step",
        departures="none; it is mrbench's own",
        settings=RendezvousSettings,
        defaults=presets.RENDEZVOUS,
        budgets=budgets(400_000, 250_000),
    ),
    _junction(
        "traffic-easy",
        "Traffic Junction: 5 cars, two one-way roads",
        "tasks.traffic:build_easy",
        sizes=Sizes(5, 2, 17, 33, 20),
        defaults=presets.TRAFFIC_EASY,
        budgets=budgets(600_000, 300_000),
    ),
    _junction(
        "traffic-medium",
        "Traffic Junction: 10 cars, two two-way roads",
        "tasks.traffic:build_medium",
        sizes=Sizes(10, 2, 61, 92, 40),
        defaults=presets.TRAFFIC_MEDIUM,
        budgets=budgets(1_600_000, 600_000),
    ),
    _junction(
        "traffic-hard",
        "Traffic Junction: 20 cars, four junctions",
        "tasks.traffic:build_hard",
        sizes=Sizes(20, 2, 149, 208, 80),
        defaults=presets.TRAFFIC_HARD,
        budgets=budgets(3_000_000, 600_000, agents=20),
    ),
    TaskEntry(
        "navigation",
        "7 agents, who each see the 3 nearest, cover 7 landmarks",
        "tasks.particles.navigation:build",
        version=1,
        sizes=Sizes(7, 5, 16, 43, 40),
        win="after the last step every landmark is covered and no agents touch",
        departures="I2C's, on mpe2's physics, with a win, spaced starts and a reward for each agent's progress",
        settings=NavigationSettings,
        defaults=presets.SHAPED_PARTICLES,
        budgets=budgets(1_500_000, 500_000),
    ),
    TaskEntry(
        "predator-prey",
        "8 short-sighted predators hunt 3 faster prey",
        "tasks.particles.predator_prey:build",
        version=1,
        sizes=Sizes(8, 5, 28, 48, 40),
        win="all prey are caught within the step limit",
        departures="I2C's, on mpe2's physics, with short sight, capture by three and a reward for each one's progress",
        settings=PredatorPreySettings,
        defaults=presets.SHAPED_PARTICLES,
        budgets=budgets(1_500_000, 500_000),
    ),
    TaskEntry(
        "tag",
        "3 predators chase a faster prey round 2 obstacles",
        "tasks.particles.tag:build",
        version=1,
        sizes=Sizes(3, 5, 16, 62, 25),
        win="none; returns from 0 to 200 score 0 to 100 points",
        departures="mpe2's simple_tag, with a scripted prey",
        defaults=presets.PARTICLES,
        budgets=budgets(4_000_000, 500_000),
    ),
    TaskEntry(
        "spread",
        "3 agents cover 3 landmarks without touching",
        "tasks.particles.spread:build",
        version=1,
        sizes=Sizes(3, 5, 18, 54, 25),
        win="none; returns from -60 to 0 score 0 to 100 points",
        departures="none from mpe2's simple_spread",
        settings=SpreadSettings,
        defaults=presets.PARTICLES,
        budgets=budgets(2_000_000, 500_000),
    ),
    *(_battle(f"battle-{name}") for name in MAPS),
)
