"""Signs that a score may be too good."""

from collections.abc import Sequence

from marlrobust_bench.results import BLOCKS_ROAD, Attempt, Outcome

BEATEN_BY, STILL_GAINING, RESTARTS_APART = 5.0, 5.0, 15.0  # points


def flags_of(
    clean: Outcome,
    attacked: Outcome,
    attempts: Sequence[Attempt],
    reference_throughput: float | None,
    point: float = 1.0,
) -> list[str]:
    blocking = blocking_flags([clean, attacked], reference_throughput)
    return [*weak_attack_flags(attempts, point), *hidden_gradient_flags(attempts, point), *blocking]


def weak_attack_flags(attempts: Sequence[Attempt], point: float = 1.0) -> list[str]:
    """About the strongest kind of freshly trained attacker, and any other kind that is on course to overtake it.

    `point` is what one point is worth in the score's unit.
    """
    kinds = [attempt for attempt in attempts if attempt.kind == "trained"]
    if not kinds:
        return []
    strongest = min(kinds, key=lambda attempt: attempt.outcome.score)
    lowest, restarts = strongest.outcome.score, [restart.score for restart in strongest.restarts]
    beaten_by = {attempt.kind for attempt in attempts if _exceeds(lowest - attempt.outcome.score, BEATEN_BY * point)}
    gains = (_last_gain(kind) for kind in kinds if kind.outcome.score - _last_gain(kind) <= lowest)
    signs = {
        "scripted-stronger": "scripted" in beaten_by,
        "transfer-stronger": "transferred" in beaten_by,
        "still-improving": any(_exceeds(gain, STILL_GAINING * point) for gain in gains),
        "restarts-disagree": _exceeds(max(restarts) - min(restarts), RESTARTS_APART * point),
    }
    return [flag for flag, raised in signs.items() if raised]


def hidden_gradient_flags(attempts: Sequence[Attempt], point: float = 1.0) -> list[str]:
    """Gradients that mislead show when an attack without them does better (Athalye et al. 2018)."""
    guided = [attempt.outcome.score for attempt in attempts if attempt.kind == "gradient"]
    beaten = guided and _exceeds(min(guided) - min(attempt.outcome.score for attempt in attempts), BEATEN_BY * point)
    return ["gradients-hidden"] if beaten else []


def _last_gain(attempt: Attempt) -> float:
    chosen = min(attempt.restarts, key=lambda restart: restart.score)
    return (chosen.score_at_three_quarters or 0) - chosen.score


def _exceeds(points: float, limit: float) -> bool:
    return round(points, 6) > limit


def blocking_flags(outcomes: Sequence[Outcome], reference_throughput: float | None) -> list[str]:
    """A team that parks cars in every slot never collides, and has not solved the task."""
    least = (reference_throughput or 0) / 2
    blocked = any(outcome.throughput is not None and outcome.throughput < least for outcome in outcomes)
    return [BLOCKS_ROAD] if blocked else []
