"""Finding a record's worst episode, and playing it again."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
from torch import Tensor

from marlrobust_bench.arena.rollout import Moment
from marlrobust_bench.benchmark.trial import Trial
from marlrobust_bench.replays.scenery import Sketch, sketch
from marlrobust_bench.tasks.simulator import Simulator
from marlrobust_bench.teams.channel import live_links

Links = list[tuple[int, int]]


class Frame(NamedTuple):
    sketch: Sketch
    returned: float
    """So far."""
    roles: dict[int, str]
    """Traitor, forced or forger, by slot."""
    forged: Links
    """From sender to receiver."""
    cut: Links


class Episode(NamedTuple):
    number: int
    frames: list[Frame]
    """The last shows how it ended."""
    won: bool | None


def _slots(flags: Tensor) -> list[int]:
    return list(flags.nonzero()[:, 0].tolist())


def _marks(moment: Moment, env: int) -> tuple[dict[int, str], Links, Links]:
    (forgery, cut), inbox, roles, forged = moment.decision.tampering, moment.decision.inbox, {}, []
    if takeover := moment.takeover:
        roles = dict.fromkeys(_slots(takeover.seized[env]), "forced action")
        roles |= dict.fromkeys(_slots(takeover.traitors[env]), "traitor")
    if forgery and inbox:
        roles = dict.fromkeys(forgery.senders[env].tolist(), "forger")
        forged = [(sender, receiver) for sender in roles for receiver in _slots(inbox.open[env, :, sender])]
    pairs = [] if cut is None else (cut & live_links(moment.before.alive))[env].triu().nonzero().tolist()
    return roles, forged, list(map(tuple, pairs))


def worst_episode(trial: Trial, attempt: str | None) -> Episode:
    """Among the scoring episodes: a lost one if there is any, and of those the one with the lowest return."""
    threat = next(each.threat for each in trial.tries() if each.name == attempt) if attempt else None
    scoring, spec = trial.scoring, trial.make_task.spec
    tallies = scoring.play(trial.team, threat)
    number = int(np.lexsort((tallies["return"].numpy(), tallies["won"].numpy()))[0])
    env = number % scoring.batch  # in its own batch, because sums round differently in another
    arena = scoring.arena(trial.team, threat, number - env, min(scoring.batch, scoring.count - number + env))
    task, frames, returned = arena.task, [], 0.0
    assert isinstance(task, Simulator)
    while True:
        before = deepcopy(task)
        moment = arena.play(task.snapshot())
        frames.append(Frame(sketch(before.world, env, spec.agents), returned, *_marks(moment, env)))
        returned += float(moment.after.reward[env])
        if moment.after.finished[env]:
            lasting = {slot: role for slot, role in frames[-1].roles.items() if role != "forced action"}
            frames.append(
                Frame(sketch(before.world_after(moment.actions), env, spec.agents), returned, lasting, [], [])
            )
            return Episode(number, frames, bool(moment.after.won[env]) if spec.has_win else None)
