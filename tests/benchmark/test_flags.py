import pytest

from marlrobust_bench.benchmark.flags import blocking_flags, weak_attack_flags
from marlrobust_bench.results import Attempt, Outcome, Restart, Spent, Weights


def outcome(score=50, throughput=None):
    spent = Spent(forged_links=0, cut_links=0)
    return Outcome(win_rate=score / 100, score=score, mean_return=0, throughput=throughput, open_links=1, spent=spent)


def attempt(kind, score, *restarts):
    weights = Weights(path="", sha256="", steps=0, seconds=0)
    restarts = [Restart(weights=weights, score_at_three_quarters=early, score=final) for early, final in restarts]
    return Attempt(name=kind, kind=kind, counted=True, outcome=outcome(score), restarts=restarts)


@pytest.mark.parametrize(
    ("attempts", "flags"),
    [
        ([attempt("scripted", 10)], []),
        ([attempt("trained", 40, (45, 40), (70, 55)), attempt("scripted", 35), attempt("transferred", 35)], []),
        ([attempt("trained", 40, (40, 40)), attempt("scripted", 34.9)], ["scripted-stronger"]),
        ([attempt("trained", 40, (40, 40)), attempt("transferred", 34.9)], ["transfer-stronger"]),
        ([attempt("trained", 40, (45.1, 40), (41, 41))], ["still-improving"]),
        ([attempt("trained", 40, (40, 40), (55.1, 55.1))], ["restarts-disagree"]),
        ([attempt("trained", 80, (99, 80), (99, 99)), attempt("trained", 40, (40, 40))], []),
        ([attempt("trained", 45, (80, 45)), attempt("trained", 40, (40, 40))], ["still-improving"]),
    ],
)
def test_weak_attack_flags(attempts, flags):
    assert weak_attack_flags(attempts) == flags


@pytest.mark.parametrize(("cars", "reference", "flags"), [(3.4, 7, ["blocks-road"]), (3.5, 7, []), (None, None, [])])
def test_a_team_below_half_of_always_gas_is_flagged(cars, reference, flags):
    assert blocking_flags([outcome(throughput=reference), outcome(throughput=cars)], reference) == flags
