import shutil
from pathlib import Path

import pytest
import torch

from marlrobust_bench import UsageError, run
from marlrobust_bench.arena.takeovers import Force
from marlrobust_bench.attacks.masker import Masker
from marlrobust_bench.attacks.scripted import random_cuts
from marlrobust_bench.learners.qmix import Qmix
from marlrobust_bench.learners.trainer import Trainer

EXAMPLE = Path(__file__).parents[2] / "examples" / "noisy_training.py"
SMOKE = {"budget": "smoke", "device": "cpu"}


@pytest.fixture
def phases(monkeypatch):
    """Each phase's learner and threat, and whose weights it changed."""
    seen, train = [], Trainer.train

    def spy(self, learner, team, threat, *arguments):
        networks = {"team": team, "attack": getattr(threat, "attack", None)}
        before = {
            name: [w.clone() for w in net.parameters()]
            for name, net in networks.items()
            if isinstance(net, torch.nn.Module)
        }
        steps = train(self, learner, team, threat, *arguments)
        seen.append(
            (
                learner,
                threat,
                [
                    name
                    for name in before
                    if not all(map(torch.equal, before[name], networks[name].parameters(), strict=True))
                ],
            )
        )
        return steps

    monkeypatch.setattr(Trainer, "train", spy)
    return seen


def test_dmac_alternates_a_qmix_masker_and_the_team_under_that_masker(phases, tmp_path):
    run("dmac", out=tmp_path, **SMOKE)
    assert [changed for _, _, changed in phases] == [["team"], *[["attack"], ["team"]] * 3]
    masker = phases[1][0].player
    assert (type(phases[1][0]), type(masker), masker.units) == (Qmix, Masker, 36)
    assert masker.mask_cost > 0
    assert [(threat.attack, threat.clean_share) for _, threat, _ in phases[1:]] == [(masker, 0), (masker, 0.5)] * 3


@pytest.mark.parametrize("defense", ["rap", "eir-mappo"])
def test_traitors_learn_beside_the_team_in_one_phase(defense, phases, tmp_path):
    run(defense, out=tmp_path, **SMOKE)
    assert [changed for _, _, changed in phases] == [["team"], ["team", "attack"]]


def test_romance_trains_its_team_under_forced_actions(phases, tmp_path):
    run("romance", out=tmp_path, **SMOKE)
    threats = [threat for _, threat, changed in phases[1:] if changed == ["team"]]
    assert [(type(threat), threat.times) for threat in threats] == [(Force, 8)] * 2


@pytest.mark.parametrize(("defense", "first"), [("random", 0.2), ("r-macrl", 0.2), ("dmac", 0.28), ("daag-cape", 0.52)])
def test_the_teams_schedule_resumes_where_asked_and_runs_to_its_end(defense, first, monkeypatch, tmp_path):
    """DMAC's masker takes a tenth of the rest before the team's first turn, and DAAG's generator two fifths."""
    stretches, train = [], Trainer.train

    def spy(self, learner, team, threat, steps, progress, beside):
        stretches.extend(progress if learner.player is team else ())
        return train(self, learner, team, threat, steps, progress, beside)

    monkeypatch.setattr(Trainer, "train", spy)
    one_turn = {"defense.iterations": 1, "defense.generator_share": 0.4} if defense == "daag-cape" else {}
    run(defense, set={"defense.schedule_from": 0.2, **one_turn}, out=tmp_path, **SMOKE)
    assert [*stretches[:3], stretches[-1]] == pytest.approx([0, 0.5, first, 1], abs=0.01)


def test_defenses_share_the_first_half_and_spend_the_same_budget(phases, tmp_path):
    records = [run(defense, out=tmp_path, **SMOKE)[0] for defense in ("none", "random", "dmac")]
    assert [threat and threat.attack for _, threat, _ in phases[:3]] == [None, None, random_cuts]
    assert len(phases) == 3 + 6
    assert len({record.team.sha256 for record in records}) == 3
    assert all(12_800 - 320 < record.train_steps <= 12_800 for record in records)


def test_a_defense_in_a_file_runs_with_its_own_settings_and_is_retrained_when_edited(tmp_path):
    file = Path(shutil.copy(EXAMPLE, tmp_path / "my defense.py"))
    first = run(file, set={"defense.senders": 1}, out=tmp_path, **SMOKE)[0]
    assert (first.defense, first.changed_settings) == ("my defense.py", {"defense.senders": 1})
    file.write_text(file.read_text().replace("extreme_values", "uniform_noise"), encoding="utf-8-sig", newline="\r\n")
    assert run(file, set={"defense.senders": 1}, out=tmp_path, **SMOKE)[0].team.sha256 != first.team.sha256


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("context.steps_left", "context.steps_left + 1", "only 6400 of team.steps are left"),
        ("    def train(", "    guard = 'vote'\n\n    def train(", "must be settings from settings.teams, not a str"),
        ("(Defense)", "", "exactly one subclass"),
    ],
)
def test_a_faulty_defense_is_refused(tmp_path, old, new, complaint):
    file = tmp_path / "faulty.py"
    file.write_text(EXAMPLE.read_text().replace(old, new))
    with pytest.raises(UsageError, match=complaint):
        run(file, out=tmp_path, **SMOKE)
    assert not list(tmp_path.glob("records/*"))
