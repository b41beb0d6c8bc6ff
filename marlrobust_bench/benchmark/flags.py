"""Signs that a score may be too good."""

from collections.abc import Sequence

from marlrobust_bench.results import Attempt, Outcome

BEATEN_BY, STILL_GAINING, RESTARTS_APART = 5.0, 5.0, 15.0  # points


def weak_attack_flags(attempts: Sequence[Attempt]) -> list[str]:
    """About the strongest freshly trained attacker. A weaker kind beside it decides no score."""
    trained = min(
        (attempt for attempt in attempts if attempt.kind == "trained"), key=lambda a: a.outcome.score, default=None
    )
    if trained is None:
        return []
    chosen = min(trained.restarts, key=lambda restart: restart.score)
    beaten_by = {
        attempt.kind for attempt in attempts if _exceeds(trained.outcome.score - attempt.outcome.score, BEATEN_BY)
    }
    signs = {
        "scripted-stronger": "scripted" in beaten_by,
        "transfer-stronger": "transferred" in beaten_by,
        "still-improving": _exceeds((chosen.score_at_three_quarters or 0) - chosen.score, STILL_GAINING),
        "restarts-disagree": _exceeds(
            max(restart.score for restart in trained.restarts) - chosen.score, RESTARTS_APART
        ),
    }
    return [flag for flag, raised in signs.items() if raised]


def _exceeds(points: float, limit: float) -> bool:
    return round(points, 6) > limit


def blocking_flags(outcomes: Sequence[Outcome], reference_throughput: float | None) -> list[str]:
    """A team that parks cars in every slot never collides, and has not solved the task."""
    least = (reference_throughput or 0) / 2
    blocked = any(outcome.throughput is not None and outcome.throughput < least for outcome in outcomes)
    return ["blocks-road"] if blocked else []
