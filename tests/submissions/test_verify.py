import json
import shutil

import pytest
from safetensors.torch import load_file

from marlrobust_bench import RejectedError, UsageError, make_report, new, replay, run, submit, verify
from marlrobust_bench.benchmark import trial
from marlrobust_bench.compute.files import weights_digest
from marlrobust_bench.manifest import FreshScore, record_digest
from marlrobust_bench.report.formats import FORMATS
from marlrobust_bench.results import read_record
from marlrobust_bench.submissions.retrial import fresh_problems
from marlrobust_bench.submissions.rules import coverage

SMOKE = {"budget": "smoke", "device": "cpu"}
TELLTALE = "\nimport pathlib\npathlib.Path(__file__).with_name('ran').touch()\n"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A run folder that holds a defense's file, and its submission."""
    folder = tmp_path_factory.mktemp("lab")
    file = new("mine", folder=folder)
    file.write_text(file.read_text() + TELLTALE)
    run(file, "heuristic,mask", seeds=[0, 1], out=folder, **SMOKE)
    run(file, "heuristic", out=folder, set={"threat.forgers": 1}, **SMOKE)
    submit(file, out=folder, output=folder / "entry")
    return folder


@pytest.fixture
def entry(lab, tmp_path):
    return shutil.copytree(lab / "entry", tmp_path / "entry")


def weights_of(file):
    return weights_digest(load_file(file))


def record_file(entry, attack="mask", seed=0):
    return next(entry.glob(f"records/*_{attack}_seed{seed}_*"))


def edit(entry, change, **which):
    """As someone would who also puts the manifest right."""
    file = record_file(entry, **which)
    record = json.loads(file.read_text())
    change(record)
    file.write_text(json.dumps(record))
    manifest = json.loads((entry / "submission.json").read_text())
    manifest["records"] = {each.name: record_digest(each) for each in entry.glob("records/*")}
    (entry / "submission.json").write_text(json.dumps(manifest))


def statuses(*folders):
    return {row["status"] for row in json.loads(make_report(*folders, format="json"))}


def test_an_entry_is_self_reported_until_verified_and_only_verify_runs_its_code(entry, tmp_path, monkeypatch):
    for file in [*entry.glob("*.*"), *entry.glob("records/*")]:  # as git checks it out on Windows
        file.write_text(file.read_text(), newline="\r\n")
    assert statuses(entry) == {"self-reported"}
    assert all("mine.py" in make_report(entry, format=name) for name in FORMATS)
    replay(entry, output=tmp_path / "worst.gif")
    asked = []
    for trust in (False, lambda code: asked.append(code)):
        with pytest.raises(UsageError, match="would run the submitter's code"):
            verify(entry, trust=trust)
    assert (asked, (entry / "ran").exists()) == ([entry / "mine.py"], False)

    submitted, unseen, play = set(map(weights_of, entry.glob("attackers/*"))), set(), trial.Try.played

    def marked(attempt, *rest):  # at this budget, old and new attackers alike leave a score of about 0
        played = play(attempt, *rest)
        unseen.update(new_weights := {each.weights.sha256 for each in attempt.restarts} - submitted)
        outcome = played.outcome.model_copy(update={"score": -3.0})
        return played.model_copy(update={"outcome": outcome}) if new_weights else played

    monkeypatch.setattr(trial.Try, "played", marked)
    verification = verify(entry, trust=True, attacker_seed=1, device="cpu")
    assert (len(verification.records), (entry / "ran").exists(), statuses(entry)) == (4, True, {"verified"})
    assert ([each.fresh for each in verification.fresh_scores], len(unseen)) == ([-3], len(submitted))
    made_up = json.loads(record_file(entry).read_text()) | {"seed": 7, "score": 99.0}
    (tmp_path / "more.record.json").write_text(json.dumps(made_up))
    assert "self-reported" in statuses(tmp_path)
    edit(entry, lambda record: record.update(score=99.0))
    assert "self-reported" in statuses(entry)


def swap_teams(entry):
    first, second = entry.glob("teams/*")
    shutil.copyfile(first, second)


def borrow_team(entry):
    other = json.loads(record_file(entry, seed=1).read_text())
    edit(entry, lambda record: record.update(team=other["team"]))


def copy_record(entry):
    shutil.copyfile(record_file(entry), entry / "records" / "copy.record.json")
    edit(entry, lambda record: None)


def renumber(entry):
    first = json.loads(record_file(entry).read_text())
    edit(entry, lambda record: record.update(first, seed=1), seed=1)


def relabel(entry):
    manifest = json.loads((entry / "submission.json").read_text())
    (entry / "submission.json").write_text(json.dumps(manifest | {"kind": "attack", "name": "mask", "code": None}))


FORGERIES = {
    "unlisted edit": (lambda e: record_file(e).write_text(record_file(e, seed=1).read_text()), "was changed after"),
    "score": (lambda e: edit(e, lambda r: r.update(score=r["score"] + 0.1)), "not those of its strongest attempt"),
    "flags": (lambda e: edit(e, lambda r: r.update(flags=["x"])), "flags do not follow"),
    "weights file": (swap_teams, "does not hold the weights that the record scored"),
    "another seed's weights": (borrow_team, "weights are those of seed 1"),
    "protocol": (lambda e: edit(e, lambda r: r.update(protocol_version=1)), "protocol version 1, not 2"),
    "repeated seed": (copy_record, "seed 0 is repeated under mask"),
    "renumbered seed": (renumber, "repeated under another number"),
    "steps": (
        lambda e: edit(e, lambda r: r.update(train_steps=99_000)),
        "99,000 steps, and the smoke budget is 12,800",
    ),
    "budget": (lambda e: edit(e, lambda r: r.update(budget="quick")), "12,800 steps, and the quick budget is 400,000"),
    "weak threat": (lambda e: edit(e, lambda r: r["settings"]["threat"].update(cut_share=0.01)), "threat.cut_share"),
    "silent": (lambda e: edit(e, lambda r: r.update(comm="silent")), "weights are those of comm t2mac"),
    "code": (lambda e: (e / "mine.py").write_text("print('other code')"), "not made by this version"),
    "path": (lambda e: edit(e, lambda r: r["team"].update(path="../x.safetensors")), "lies outside"),
    "import": (lambda e: edit(e, lambda r: r.update(task="pettingzoo:mine")), "an outside task"),
    "twin attempt": (lambda e: edit(e, lambda r: r["attempts"].append(r["attempts"][0])), "an attempt twice"),
    "hidden settings": (lambda e: edit(e, lambda r: r["settings"]["team"].update(hidden=96)), "another team.hidden"),
    "restart": (
        lambda e: edit(e, lambda r: r["attempts"][0]["restarts"][0].update(score=1)),
        "scores for its restarts",
    ),
    "no code": (lambda e: (e / "mine.py").unlink(), "not a Python file in its folder"),
    "kind": (relabel, "not a Python file in its folder"),
    "dropped": (lambda e: record_file(e).unlink(), "is missing"),
    "damaged": (lambda e: record_file(e).write_text("{"), "not a valid record"),
}


@pytest.mark.parametrize(("forge", "said"), FORGERIES.values(), ids=FORGERIES)
def test_a_forgery_is_rejected_before_any_code_runs(entry, forge, said):
    (entry / "verification.json").write_text("{}")
    forge(entry)
    with pytest.raises(RejectedError, match=said):
        verify(entry, trust=True)
    assert not (entry / "ran").exists()
    assert not (entry / "verification.json").exists()


def restate(record):
    best = min(record["attempts"], key=lambda attempt: attempt["outcome"]["score"])
    record.update(
        {name: best["outcome"][name] for name in ("score", "win_rate", "mean_return")}, strongest=best["name"]
    )


def flatter(record):
    for attempt in record["attempts"]:
        attempt["outcome"]["score"] += 3
    restate(record)


def leave_out(record):
    record["attempts"] = [each for each in record["attempts"] if each["name"] != record["strongest"]]
    restate(record)


@pytest.mark.parametrize(
    ("change", "said"), [(flatter, "and its weights score"), (leave_out, "leaves out the attempt")]
)
def test_a_consistent_forgery_is_found_by_scoring_again(entry, change, said):
    edit(entry, change, attack="heuristic")
    with pytest.raises(RejectedError, match=said):
        verify(entry, trust=True, device="cpu")


def test_fresh_attackers_must_not_sink_a_defense_or_fall_short_of_an_attack():
    scores = [FreshScore(cell=str(fresh), recorded=50, fresh=fresh) for fresh in (39, 41, 59, 61)]
    assert [[text[:2] for text in fresh_problems(scores, kind)] for kind in ("defense", "attack")] == [["39"], ["61"]]


def test_a_ranked_entry_needs_every_attack_on_the_boards_seeds(entry):
    records = [read_record(file).model_copy(update={"budget": "quick"}) for file in entry.glob("records/*")]
    (problem,) = coverage(records, "defense")
    assert "add --attack heuristic,learned,pgd,mask --seeds 0,1,2" in problem
    (problem,) = coverage([records[0].model_copy(update={"comm": "silent", "attack": "none"})], "defense")
    assert "add --attack none --seeds 0,1,2" in problem


def test_an_attack_is_submitted_with_its_victims_and_without_their_code(lab, tmp_path):
    file = new("evil", "attack", folder=tmp_path)
    run(lab / "mine.py", file, seeds=[0, 1], out=lab, **SMOKE)
    folder = submit(file, out=lab, output=tmp_path / "entry")
    assert [each.name for each in folder.glob("*.py")] == ["evil.py"]
    assert len(verify(folder, trust=True, device="cpu").records) == 2
    assert "Users' attacks that count: evil.py" in make_report(lab / "entry", folder)


def test_submit_loses_nothing_and_refuses_results_of_other_code(lab, tmp_path):
    with pytest.raises(UsageError, match="exists already"):
        submit(lab / "mine.py", out=lab, output=lab / "entry")
    with pytest.raises(UsageError, match="as it is now"):
        submit(new("mine", folder=tmp_path), out=lab, output=tmp_path / "entry")
