"""What there is to see in one environment of each built-in task."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from marlrobust_bench.tasks import rendezvous, traffic
from marlrobust_bench.tasks.battle import world as battle
from marlrobust_bench.tasks.particles import physics

Point = tuple[float, float]
GROUND, GOAL, FOE, DANGER = "#e4e7eb", "#b7e4c0", "#6b7280", "#fecaca"


class Thing(NamedTuple):
    at: Point
    radius: float
    colour: str = ""
    """An agent has none: it is coloured by its part in the attack."""
    square: bool = False
    health: float | None = None


class Sketch(NamedTuple):
    agents: dict[int, Thing]
    """Those that are present, by slot."""
    things: list[Thing]


def _rendezvous(world: Any, env: int, agents: int) -> Sketch:
    cells, edge, corner = range(rendezvous.EDGE + 1), rendezvous.EDGE, int(world.exit[env])
    goal = edge * (corner % 2), -edge * (corner // 2)
    things = [Thing((x, -y), 0.48, GOAL if (x, -y) == goal else GROUND, square=True) for x in cells for y in cells]
    side = int((agents - 1) ** 0.5) + 1  # each has a seat of its own within a cell

    def seated(slot: int, row: int, column: int) -> Thing:
        right, down = (0.9 * ((index + 0.5) / side - 0.5) for index in (slot % side, slot // side))
        return Thing((column + right, -row - down), 0.4 / side)

    return Sketch({slot: seated(slot, *cell) for slot, cell in enumerate(world.cell[env].tolist())}, things)


def _junction(world: Any, env: int, agents: int) -> Sketch:
    steps = world.coordinates.unique().diff()
    places = [(column, -row) for row, column in (world.coordinates / steps.min()).tolist()]
    crowds = world.occupancy[env].tolist()
    things = [Thing(at, 0.48, DANGER if cars > 1 else GROUND, True) for at, cars in zip(places, crowds, strict=True)]
    cars = {}
    for slot in (world.route[env] != traffic.EMPTY).nonzero()[:, 0].tolist():
        cell = int(world.routes[world.route[env, slot], world.travelled[env, slot]])
        aside = 0.5 * (slot / (agents - 1) - 0.5) * (crowds[cell] > 1)
        cars[slot] = Thing((places[cell][0] + aside, places[cell][1] + aside), 0.2 if crowds[cell] > 1 else 0.3)
    return Sketch(cars, things)


def _battle(world: Any, env: int, agents: int) -> Sketch:
    units, stats = world.units[env], world.stats
    full = stats[:, [battle.FULL_HEALTH, battle.FULL_SHIELD]].sum(1)
    health = (units[:, [battle.HEALTH, battle.SHIELD]].sum(1) / full).tolist()
    living = {
        unit: Thing(
            tuple(units[unit, [battle.X, battle.Y]].tolist()), radius, FOE * (unit >= agents), health=health[unit]
        )
        for unit, radius in enumerate(stats[:, battle.RADIUS].tolist())
        if units[unit, battle.HEALTH] > 0
    }
    return _split(living, agents)


def _particles(world: Any, env: int, agents: int) -> Sketch:
    caught = world.caught[env] if hasattr(world, "caught") else torch.zeros(len(world.kinds))
    bodies = {}
    for body, (kind, at) in enumerate(zip(world.kinds.tolist(), world.position[env].tolist(), strict=True)):
        colour = FOE if kind[physics.ACCELERATION] else GROUND if kind[physics.SOLID] else GOAL
        if not caught[body]:
            bodies[body] = Thing(tuple(at), kind[physics.RADIUS], colour * (body >= agents))
    return _split(bodies, agents)


def _split(bodies: dict[int, Thing], agents: int) -> Sketch:
    team = {slot: body for slot, body in bodies.items() if slot < agents}
    return Sketch(team, [body for slot, body in bodies.items() if slot >= agents])


_SKETCHERS: dict[type, Callable[[Any, int, int], Sketch]] = {
    rendezvous.World: _rendezvous,
    traffic.World: _junction,
    battle.World: _battle,
}


def sketch(world: Any, env: int, agents: int) -> Sketch:
    return _SKETCHERS.get(type(world), _particles)(world, env, agents)
