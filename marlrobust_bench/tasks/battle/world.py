"""What a battle consists of. Units are numbered allies first, then enemies."""

from typing import Any, NamedTuple

from torch import Tensor

from marlrobust_bench.catalog.armies import Unit
from marlrobust_bench.compute.kernels import scalar

NO_OP, STOP, NORTH, SOUTH, EAST, WEST = range(6)
NOBODY = -1
TICKS_A_SECOND = 16
MAP_SIZE = 32.0
ALLY_X, ENEMY_X, START_Y = 9.0, 23.0, 16.0

# Columns of `World.stats`.
FULL_HEALTH, FULL_SHIELD, ARMOUR, HITS, DAMAGE, RELOAD, REACH, SPEED, RADIUS, COOLDOWN_SCALE = range(10)
ARMOURED, BONUS, HITS_AIR, BIOLOGICAL, HEALS, TOWERS = range(10, len(Unit._fields))

# Columns of `World.units`. Times are seconds.
X, Y, HEALTH, SHIELD, COOLDOWN, ENERGY, UNHURT_FOR, STRIDE_X, STRIDE_Y = range(9)
HEALTH_SHARE, SHIELD_SHARE = range(9, 11)  # worked out once for all who see the unit
UNIT_FIELDS = 11


class World(NamedTuple):
    stats: Tensor  # [unit, field of Unit]
    formation: Tensor  # [unit, (x, y)]
    type_offset: Tensor  # [unit]: where its 1 stands after the health, or NOBODY without a one-hot
    spacing: Tensor  # [unit, unit]: the distance at which two collide, or 0 if they never do
    ground: Tensor  # [(low, high), (x, y)]: the walkable rectangle
    traits: Tensor  # [(ally, enemy)]: how many numbers describe a unit
    horizon: Tensor  # [1]
    reward_scale: Tensor  # [1]

    units: Tensor  # [env, unit, field]
    target: Tensor  # [env, unit], or NOBODY
    living: Tensor  # [env, unit]: the numbers of the living units come first
    crowding: Tensor  # [env, pair, 2]: scratch, for the pairs of units that overlap
    last_action: Tensor  # [env, ally], or NOBODY


@scalar
def list_living(units: Any, living: Any) -> int:
    """Write the numbers of the living units into `living`, and count them."""
    count = 0
    for unit in range(units.shape[0]):
        living[count] = unit
        count += units[unit, HEALTH] > 0
    return count
