import contextlib
import shutil

import pytest
import torch
from support import SAMPLE_TASKS, results

from marlrobust_bench import DivergenceError, UsageError, load_team, make_task, run
from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.attacks.masker import Masker
from marlrobust_bench.benchmark import plan
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.compute.files import load_tensors, save_tensors
from marlrobust_bench.learners import trainer
from marlrobust_bench.teams.t2mac import T2macTeam

SMOKE = {"budget": "smoke", "device": "cpu"}


class Jobs(Watcher):
    def planned(self, steps):
        self.labels = list(steps)


def test_each_attack_is_tried_in_every_way_and_the_strongest_counts(smoke_run):
    tried = {record.attack: [attempt.name for attempt in record.attempts if attempt.counted] for record in smoke_run[1]}
    assert tried == {
        "none": [],
        "heuristic": ["uniform", "extreme", "flip", "replay", "silence"],
        "learned": ["raw", "shout", "lie", "transferred-raw", "transferred-shout", "transferred-lie"],
        "pgd": ["away", "worst", "echo", "leap", "search"],
        "mask": ["masker", "isolator", "random", "busiest"],
        "observation": ["away", "worst", "uniform", "extreme"],
    }
    for record in smoke_run[1]:
        scores = [attempt.outcome.score for attempt in record.attempts if attempt.counted] or [record.clean.score]
        assert record.score == min(scores) == pytest.approx(100 * record.win_rate)
        assert (record.task, record.comm, record.backbone, record.track) == ("rendezvous", "t2mac", "mappo", "messages")
    restarts = [restart.weights.sha256 for attempt in smoke_run[1][2].attempts for restart in attempt.restarts]
    assert len(set(restarts)) == 12


def test_a_restart_is_chosen_on_other_episodes_than_it_is_scored_on(tmp_path, monkeypatch):
    played, score = [], Episodes.score

    def spy(self, team, threat=None):
        outcome = score(self, team, threat)
        if isinstance(getattr(threat, "attack", None), Masker):
            played.append((self.seed, sum(weight.sum().item() for weight in threat.attack.parameters()), outcome.score))
        return outcome

    monkeypatch.setattr(Episodes, "score", spy)
    run("none", "mask", set={"attack.restarts": 3}, out=tmp_path, **SMOKE)
    *selection, (scoring_seed, scored_attacker, _) = played
    assert scoring_seed not in {seed for seed, _, _ in selection}
    lowest = min(score for _, _, score in selection)
    assert len({score for _, _, score in selection}) > 1
    assert scored_attacker in [attacker for _, attacker, score in selection if score == lowest]


@pytest.mark.parametrize("task", SAMPLE_TASKS)
def test_every_task_runs(task, tmp_path):
    small = {"team.steps": 1280, "score.episodes": 8, "attack.restarts": 1}
    records = run("none", "learned,mask", task=task, set=small, out=tmp_path, **SMOKE)
    assert [record.attack for record in records] == ["learned", "mask"]
    assert all((record.clean.throughput is not None) == task.startswith("traffic") for record in records)


def test_a_silent_team_has_no_messages_to_mute_or_attack(tmp_path):
    record, deceived = run("none", "all", comm="silent", out=tmp_path, **SMOKE)
    assert (deceived.attack, bool(deceived.unranked)) == ("observation", True)
    assert (record.attack, record.muted, record.clean.open_links) == ("none", record.clean, 0)


def test_a_zero_budget_scores_as_clean(smoke_run, tmp_path):
    folder = shutil.copytree(smoke_run[0], tmp_path / "copy")
    for record in run(
        "dmac",
        "all",
        set=["threat.forgers=0", "threat.cut_share=0", "threat.observation_radius=0"],
        out=folder,
        **SMOKE,
    ):
        assert record.attacked == record.clean == smoke_run[1][0].clean


def test_a_seed_repeats_also_in_worker_processes_and_another_seed_differs(smoke_run, tmp_path):
    again = run("dmac", "pgd,mask", out=tmp_path, workers=2, **SMOKE)
    assert list(map(results, again)) == list(map(results, smoke_run[1][3:5]))
    assert run("dmac", seeds=[1], out=tmp_path, **SMOKE)[0].team.sha256 != again[0].team.sha256


@pytest.mark.slow
def test_a_run_stopped_again_and_again_resumes_to_the_same_result(smoke_run, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)

    class Stopper(Watcher):
        updates = 0

        def advanced(self, label, steps):
            self.updates += steps > 0
            if steps and self.updates % 3 == 0:
                raise KeyboardInterrupt

    stopper, records = Stopper(), None
    while records is None:
        assert stopper.updates <= 20 + 20 + 20 + 12 * 4 + 2 * 8, "finished work was done again"
        with contextlib.suppress(KeyboardInterrupt):
            records = run("dmac", "all", out=tmp_path, watcher=stopper, **SMOKE)
    assert stopper.updates > 80
    assert list(map(results, records)) == list(map(results, smoke_run[1]))
    assert not list(tmp_path.glob("work/*/*"))


def test_stored_work_is_reused_in_a_moved_folder_unless_a_setting_shapes_it(smoke_run, tmp_path):
    folder, jobs = shutil.copytree(smoke_run[0], tmp_path / "moved"), Jobs()
    assert run("dmac", "all", out=folder, watcher=jobs, **SMOKE) == smoke_run[1]
    assert jobs.labels == []
    for defense, attack, settings, first_words in (
        ("none", "learned", {}, ["score"]),
        ("dmac", "mask", {"masker.hidden": 8}, ["train attacker"] * 2 + ["score"]),
        ("dmac", "none", {"defense.rounds": 2}, ["train team", "score"]),
        ("dmac", "none", {"task.signal": 2}, ["pre-train", "train team", "score"]),
    ):
        run(defense, attack, set=settings, out=folder, watcher=jobs, **SMOKE)
        assert all(label.startswith(words) for label, words in zip(jobs.labels, first_words, strict=True))


def test_nothing_is_reused_after_the_code_changes(smoke_run, tmp_path, monkeypatch):
    folder, jobs = shutil.copytree(smoke_run[0], tmp_path / "copy"), Jobs()
    monkeypatch.setattr(plan, "source_digest", lambda: "edited")
    run(out=folder, watcher=jobs, **SMOKE)
    assert len(jobs.labels) == 3


def test_removed_teams_are_trained_again(smoke_run, tmp_path):
    folder = shutil.copytree(smoke_run[0], tmp_path / "copy", ignore=shutil.ignore_patterns("teams", "records"))
    assert results(run("dmac", "learned", out=folder, **SMOKE)[0]) == results(smoke_run[1][2])


def test_nan_stops_the_run_and_writes_no_score(tmp_path, monkeypatch):
    monkeypatch.setattr(T2macTeam, "selector_loss", lambda *_: torch.nan)
    with pytest.raises(DivergenceError, match="NaN"):
        run(out=tmp_path, **SMOKE)
    assert not [*tmp_path.glob("records/*"), *tmp_path.glob("teams/*")]


def test_a_loaded_team_plays_as_it_was_scored(smoke_run):
    folder, record = smoke_run[0], smoke_run[1][0]
    team, task = load_team(record, out=folder), make_task("rendezvous", envs=2000)
    step, memory = task.reset(), torch.zeros(2000, 9, team.memory_size)
    for _ in range(10):
        preferences, memory, *_ = team.step(step.obs, step.alive, memory)
        step = task.step(preferences.argmax(-1))
    assert step.won.float().mean().item() == pytest.approx(record.clean_win_rate, abs=0.15)
    for source in (folder / record.team.path, next(folder.glob("records/*"))):
        torch.testing.assert_close(load_team(source).state_dict(), team.state_dict())


@pytest.mark.parametrize("fault", ["does not exist", "is damaged or", "do not match its hash", "newer mrbench"])
def test_faulty_weights_are_refused(smoke_run, tmp_path, fault):
    original, path = smoke_run[0] / smoke_run[1][0].team.path, tmp_path / "team.safetensors"
    tensors, description = load_tensors(original)
    if fault == "is damaged or":
        path.write_bytes(original.read_bytes()[:-50])
    elif fault == "do not match its hash":
        save_tensors(path, tensors | {"voice.bias": tensors["voice.bias"] + 1}, description)
    elif fault == "newer mrbench":
        save_tensors(path, tensors, description | {"format": 99})
    with pytest.raises(UsageError, match=fault):
        load_team(path)
