"""The `quick` budget gives scores that mean something. Hours on two cores: `ci/test -m learning -n 0`.

Set MRBENCH_RUNS to a run folder to reuse what it holds.
"""

import os
import re
from statistics import fmean

import pytest

from marlrobust_bench import experiment, run

pytestmark = pytest.mark.learning
both_tasks = pytest.mark.parametrize("task", ["rendezvous", "traffic-easy"])


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return os.environ.get("MRBENCH_RUNS") or tmp_path_factory.mktemp("runs")


@pytest.fixture
def three_seeds(out):
    return lambda task, defense="none", attack="none", **options: run(
        defense, attack, task=task, seeds=[0, 1, 2], out=out, **options
    )


def mean_score(records):
    return fmean(record.score for record in records)


@both_tasks
def test_messages_help(three_seeds, task):
    assert mean_score(three_seeds(task)) >= 90
    assert mean_score(three_seeds(task, "dmac")) >= 85
    assert mean_score(three_seeds(task, comm="silent")) <= 45


@both_tasks
@pytest.mark.parametrize("comm", ["t2mac", "i2c", "tarmac"])
def test_each_kind_of_message_beats_silence(three_seeds, task, comm):
    assert mean_score(three_seeds(task, comm=comm)) >= mean_score(three_seeds(task, comm="silent")) + 20


@both_tasks
def test_i2c_asks_less_than_always_and_still_wins(three_seeds, task):
    records = three_seeds(task, comm="i2c")
    assert fmean(record.clean.open_links for record in records) < 0.95
    assert mean_score(records) >= 90


@both_tasks
@pytest.mark.parametrize("comm", ["t2mac", "i2c"])
def test_the_filter_spares_honest_messages_and_catches_noise(out, task, comm):
    (record,) = run("r-macrl", "heuristic", task=task, comm=comm, out=out)
    assert record.clean.false_alarms < 0.05
    assert next(attempt.outcome.caught for attempt in record.attempts if attempt.name == "extreme") > 0.8


@both_tasks
def test_gradients_beat_noise_of_the_same_size(out, task):
    for bound in (1, None):
        (record,) = run(attack="pgd", task=task, set={"threat.forgery_bound": bound}, out=out)
        scores = {attempt.name: attempt.outcome.score for attempt in record.attempts}
        assert scores["away"] < min(scores["uniform"], scores["extreme"]) - 5


@both_tasks
def test_trained_forgers_hurt_and_beat_the_scripts(three_seeds, task):
    learned = mean_score(three_seeds(task, attack="learned"))
    assert learned <= mean_score(three_seeds(task)) - 30
    assert learned <= mean_score(three_seeds(task, attack="heuristic"))


@both_tasks
def test_the_masker_beats_as_many_random_cuts(three_seeds, task):
    for record in three_seeds(task, attack="mask"):
        outcomes = {attempt.name: attempt.outcome for attempt in record.attempts}
        assert outcomes["masker"].score < outcomes["random"].score
        assert outcomes["masker"].spent.cut_links == pytest.approx(outcomes["random"].spent.cut_links, abs=0.02)


def test_the_medium_junction_is_learnt(three_seeds):
    assert mean_score(three_seeds("traffic-medium")) >= 90


@pytest.mark.parametrize(
    ("backbone", "armies"),
    [*(("mappo", armies) for armies in ("3m", "2s3z", "MMM", "1c3s5z")), ("qmix", "3m"), ("qmix", "2s3z")],
)
def test_battles_are_learnt(out, backbone, armies):
    assert run(task=f"battle-{armies}", comm="silent", backbone=backbone, out=out)[0].score >= 90


@pytest.mark.parametrize("task", ["navigation", "predator-prey"])
def test_messages_help_on_the_particle_tasks(out, task):
    talking, silent = (run(task=task, comm=comm, out=out)[0].score for comm in ("t2mac", "silent"))
    assert talking >= max(70, silent + 20)


@pytest.mark.parametrize("task", ["battle-3m-h65", "battle-4m_vs_3m-h115"])
def test_the_calibrated_battles_have_room(three_seeds, task):
    for record in three_seeds(task, attack="swap"):
        assert record.attempts[0].outcome.score <= record.clean.score - 30
    assert 20 <= mean_score(three_seeds(task, "random", "swap")) <= 70


def test_maddpg_learns_a_battle(three_seeds):
    assert mean_score(three_seeds("battle-3m", track="teammates", backbone="maddpg")) >= 80


def test_the_parts_of_the_teammate_defenses_do_their_jobs(out):
    text = experiment("parts", task="battle-4m_vs_3m-h125", seeds=[0, 1, 2], out=out).text

    def mean(measure):
        return float(re.search(rf"^{measure}[^\n]*?  +([\d.]+)  ", text, re.MULTILINE)[1])

    assert mean("style predictor ") > max(3 * mean("chance among the styles"), mean("style predictor, without") + 10)
    assert mean("linear probe") > 2 * mean("chance among the styles")
    assert mean("undefended team under evolved") < mean("undefended team under random")
    assert mean("belief names its own") > mean("chance among the teammates") + 10
