"""The units of a battle, and the armies that a name such as `3s4z_vs_2s3z-h85` stands for."""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from marlrobust_bench.catalog.entries import Sizes
from marlrobust_bench.errors import UsageError


class Unit(NamedTuple):
    """Numbers of StarCraft II's base Wings of Liberty data, which SMAC's maps use. Times are game seconds."""

    health: float
    shield: float
    armour: float
    hits: int
    damage: float
    """Of one hit; for a healer, health given in a second."""
    cooldown: float
    reach: float
    """Between the edges of two units."""
    speed: float
    radius: float
    cooldown_scale: float
    """What SMAC's state divides the cooldown in ticks by; for a healer, its energy."""
    armoured: bool = False
    bonus: float = 0
    """Added to each hit on an armoured unit."""
    hits_air: bool = False
    biological: bool = False
    heals: bool = False
    """A healer also flies."""
    towers: bool = False
    """Walks over other units, and its beams sweep across the target."""


# In the order of the agents.
UNITS = {
    "c": Unit(200, 150, 1, 2, 20, 2.2, 6, 2.25, 1.0, 24, armoured=True, towers=True),
    "s": Unit(80, 80, 1, 1, 10, 1.44, 6, 2.9531, 0.625, 35, armoured=True, bonus=4, hits_air=True),
    "z": Unit(100, 50, 1, 2, 8, 1.2, 0.1, 2.25, 0.5, 22, biological=True),
    "r": Unit(125, 0, 1, 1, 10, 1.5, 6, 2.25, 0.5625, 25, armoured=True, bonus=10, biological=True),
    "m": Unit(45, 0, 0, 1, 6, 0.8608, 5, 2.25, 0.375, 15, hits_air=True, biological=True),
    "v": Unit(150, 0, 1, 0, 9, 0, 4, 2.75, 0.75, 200, armoured=True, heals=True),
}
LETTERS = "c colossus, s stalker, z zealot, r marauder, m marine, v medivac"
ENEMY_ORDER = "cszmrv"
MOST_UNITS = 40
HEALTH_PERCENT = range(10, 501)
FIXED_ACTIONS = 6  # no-op, stop and four moves; the rest choose a target

# SMAC's maps: armies and step limit.
MAPS = {
    "3m": ("3m", 60),
    "8m": ("8m", 120),
    "2s3z": ("2s3z", 120),
    "3s5z": ("3s5z", 150),
    "MMM": ("2r7m1v", 150),
    "1c3s5z": ("1c3s5z", 180),
    "5m_vs_6m": ("5m_vs_6m", 70),
    "3s_vs_5z": ("3s_vs_5z", 250),
    "MMM2": ("2r7m1v_vs_3r8m1v", 180),
    "27m_vs_30m": ("27m_vs_30m", 180),
}
# Of SMAC's other maps that these units can field.
OTHER_STEP_LIMITS = {
    "25m": 150,
    "8m_vs_9m": 120,
    "10m_vs_11m": 150,
    "2m_vs_1z": 150,
    "3s5z_vs_3s6z": 170,
    "3s_vs_3z": 150,
    "3s_vs_4z": 200,
}


@dataclass(frozen=True)
class Battle:
    allies: str
    """One letter a unit."""
    enemies: str
    enemy_health: int = 100
    """Percent of both health and shields."""

    @property
    def map(self) -> str:
        """SMAC's name for these armies, or else their shortest spelling."""
        sides = (sorted(army, key=list(UNITS).index) for army in (self.allies, self.enemies))
        spelt = ("".join(f"{len(list(same))}{letter}" for letter, same in groupby(side)) for side in sides)
        spelling = "_vs_".join(dict.fromkeys(spelt))
        return next((name for name, (armies, _) in MAPS.items() if armies == spelling), spelling)

    @property
    def name(self) -> str:
        return f"battle-{self.map}" + (f"-h{self.enemy_health}" if self.enemy_health != 100 else "")

    @property
    def hit_points(self) -> float:
        """Of both armies, unscaled."""
        return sum(UNITS[letter].health + UNITS[letter].shield for letter in self.allies + self.enemies)

    @property
    def horizon(self) -> int:
        if self.map in MAPS:
            return MAPS[self.map][1]
        by_size = 250 if self.kiting else min(250, 60 + 10 * int(self.hit_points / 250))
        return OTHER_STEP_LIMITS.get(self.map, by_size)

    @property
    def kiting(self) -> bool:
        """Stalkers against zealots is a long fight on the run, and SMAC gives it open ground."""
        return (set(self.allies), set(self.enemies)) == ({"s"}, {"z"})

    @property
    def types(self) -> str:
        """The letters of the one-hot, which is left out when each army has only one type."""
        mixed = len(set(self.allies)) > 1 or len(set(self.enemies)) > 1
        return "".join(letter for letter in UNITS if mixed and letter in self.allies + self.enemies)

    def traits(self, army: str) -> int:
        """How many numbers describe a unit of this army: health, a shield if any has one, and its type."""
        return 1 + any(UNITS[letter].shield for letter in army) + len(self.types)

    @property
    def sizes(self) -> Sizes:
        allies, enemies = len(self.allies), len(self.enemies)
        ally, enemy = self.traits(self.allies), self.traits(self.enemies)
        patients = len(self.allies.rstrip("v")) if "v" in self.allies else 0
        actions = FIXED_ACTIONS + max(enemies, patients)
        obs_size = 4 + enemies * (4 + enemy) + (allies - 1) * (4 + ally) + ally
        return Sizes(allies, actions, obs_size, allies * (3 + ally + actions) + enemies * (2 + enemy), self.horizon)


def parse_battle(name: str) -> Battle:
    """From `battle-ARMY[_vs_ARMY][-hPERCENT]`."""

    def refused(reason: str) -> UsageError:
        return UsageError(f"bad task {name[:60]!r}: {reason}")

    def army(text: str, order: str) -> str:
        text = MAPS["MMM"][0] if text == "MMM" else text
        if not re.fullmatch(f"([0-9]{{1,9}}[{ENEMY_ORDER}])+", text):
            raise refused(
                f"write counts and letters ({LETTERS}), as in battle-4m_vs_3m, battle-3s4z_vs_2s3z or "
                f"battle-2s3z-h85, or name a map: {', '.join(MAPS)}"
            )
        counts = [sum(map(int, re.findall(f"([0-9]+){letter}", text))) for letter in order]
        if sum(counts) > MOST_UNITS:
            raise refused(f"an army has at most {MOST_UNITS} units, not {sum(counts)}")
        units = "".join(letter * count for letter, count in zip(order, counts, strict=True))
        if not units.strip("v"):
            raise refused("each army needs a unit that can fight")
        return units

    armies, health = name.removeprefix("battle-"), 100
    if scaled := re.fullmatch(r"(.*)-h([0-9]{1,9})", armies):
        armies, health = scaled[1], int(scaled[2])
    if health not in HEALTH_PERCENT:
        raise refused(f"the enemy's health goes from -h{HEALTH_PERCENT[0]} to -h{HEALTH_PERCENT[-1]}")
    allies, versus, enemies = (MAPS[armies][0] if armies in MAPS else armies).partition("_vs_")
    battle = Battle(army(allies, "".join(UNITS)), army(enemies if versus else allies, ENEMY_ORDER), health)
    if len(battle.allies) < 2:
        raise refused("a team needs at least 2 units")
    return battle
