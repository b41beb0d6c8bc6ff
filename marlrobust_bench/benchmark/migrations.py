"""Networks that were stored under an earlier protocol act as they did then."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from marlrobust_bench.attacks.forcers import Forcer
from marlrobust_bench.teams.belief import Belief


def migrate(network: nn.Module, description: Mapping[str, Any]) -> None:
    for part in network.modules() if description["recipe"]["protocol_version"] == 1 else ():
        if isinstance(part, Belief):
            part.by_slot = True
        if isinstance(part, Forcer):
            part.worst_logit = 0
