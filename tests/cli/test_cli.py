import json
import subprocess
import sys
import time

import pytest
import torch

from marlrobust_bench.cli.main import main

RECORD_KEYS = """task defense comm backbone attack seed budget episodes win_rate clean_win_rate score mean_return
flags train_steps train_seconds"""


@pytest.fixture
def mrbench(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["mrbench", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return call


def test_run_prints_json_lines_and_report_reads_them(mrbench):
    code, out, err = mrbench("run --defense random --attack none,heuristic --budget smoke --seeds 3,4 --json")
    records = [json.loads(line) for line in out.splitlines()]
    assert code == 0
    assert [(record["seed"], record["attack"]) for record in records] == [
        (s, a) for s in (3, 4) for a in ("none", "heuristic")
    ]
    assert all(record.keys() >= set(RECORD_KEYS.split()) for record in records)
    assert "task rendezvous" in err
    rows = json.loads(mrbench("report --format json")[1])
    assert [(row["attack"], row["seeds"]) for row in rows] == [("heuristic", 2), ("none", 2)]
    assert rows[0]["win_rate"] == pytest.approx((records[1]["win_rate"] + records[3]["win_rate"]) / 2)
    plain = mrbench("run --defense random --attack heuristic --budget smoke --seeds 3")[1]
    assert f"clean {records[1]['clean']['score']:.1f}%, attacked {records[1]['score']:.1f}%" in plain


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("run --defense dmca", "did you mean 'dmac'"),
        ("run --defense missing.py", "missing.py does not exist"),
        ("run --attack none,lerned", "did you mean 'learned'"),
        ("run --task traffic_easy", "did you mean 'traffic-easy'"),
        ("run --comm T2MAC", "did you mean 't2mac'"),
        ("run --budget quik", "did you mean 'quick'"),
        ("run --backbone ppo", "did you mean 'mappo'"),
        ("run --track message", "did you mean 'messages'"),
        ("run --device cdua", "did you mean 'cuda'"),
        ("run --defence dmac", "--defense"),
        ("run --set team.step=5", "did you mean 'team.steps'"),
        ("run --set forgers=1", "did you mean 'threat.forgers'"),
        ("run --defense dmac --set defense.round=2", "did you mean 'defense.rounds'"),
        ("run --set team.steps", "KEY=VALUE"),
        ("run --set team.steps=many", "team.steps=many"),
        ("run --set team.steps=5", "at least 1280"),
        ("run --defense dmac --budget smoke --set defense.rounds=9", "team.steps=12800 is too few"),
        ("run --set masker.length=1", "greater than or equal to 2"),
        ("run --set ppo.learning_rate=NaN", "finite"),
        ("run --set threat.cut_share=1.5", "less than or equal to 1"),
        ("run --attack heuristic --set threat.forgers=9", "at most 8"),
        ("run --seeds 0,,x", "as in 0,1,2"),
        ("run --seeds -1", "as in 0,1,2"),
        ("run --seeds 1,2,1", "use 1,2"),
        ("run --workers 0", "at least 1"),
        ("run --comm silent --attack learned", "use --comm t2mac"),
        ("run --comm silent --defense dmac", "use --comm t2mac"),
        ("run --defense dmac --attack swap", "use --comm t2mac"),
        ("run --defense random --comm silent", "--track teammates"),
        ("run --defense m3ddpg --backbone mappo", "use --backbone maddpg or qmix"),
        ("run --attack swap --task battle-3m --set threat.traitors=3", "set threat.traitors to at most 2"),
        ("run --attack multi --task battle-2m", "2 traitors leave a team of 2 no loyal agent"),
        ("run --defense rap --task tag --set defense.traitors=3", "set defense.traitors to at most 2"),
        ("run --defense romance --budget smoke --set defense.generations=12", "team.steps=12800 is too few"),
        ("run --attack swap --set pool.file=missing", "missing does not exist"),
        ("run --attack swap --set pool.file=file", "is not mrbench weights"),
        ("run --attack swap --task spread --set pool.steps=5", "pool.steps is too few"),
        ("run --attack switch --task spread --set threat.switch_every=25", "never switches in 25 steps"),
        ("run --attack pgd --comm silent", "a silent team sends none"),
        ("run --defense r-macrl --comm silent", "a silent team sends none"),
        ("run --attack pgd --set threat.forgers=9", "no honest sender; use at most 8"),
        ("run --defense r-macrl --set defense.forgers=9", "no honest sender; use at most 8"),
        ("run --defense ame --task spread", "at least 4, and this one has 3"),
        ("run --defense ame --set task.agents=5", "defense.forgers=1"),
        ("run --defense ame --set defense.subset=9", "more than the 8 messages"),
        ("run --defense ame --set defense.samples=29", "more than the 28 subsets"),
        ("run --defense ame --task traffic-hard --set defense.subset=9", "limit of 4096"),
        ("run --defense dmac --comm tarmac --set defense.gates_only=true", "has gates"),
        ("pool --set team.steps=5000", "only pool.steps"),
        ("experiment ablation", "did you mean 'ablations'"),
        ("experiment styles --set defense.styles=3", "varies defense.styles itself"),
        ("run --out file/runs", "cannot write to file/runs"),
        ("report runs", "runs does not exist"),
        ("run --zoo --seeds 7", "'mrbench list zoo' shows them all"),
        ("report . --output x.pdf", "use --figures"),
        ("report .", "no records"),
        ("report --format markdwn", "did you mean 'markdown'"),
        ("sweep missing.toml", "cannot read missing.toml"),
        ("sweep file --shard 5/4", "bad shard"),
        ("new mine --kind defence", "did you mean 'defense'"),
        ("check missing.py", "missing.py does not exist"),
        ("replay . --output file", "is not named like one"),
        ("submit dmac", "runs does not exist"),
        ("verify .", "name a folder that 'mrbench submit' wrote"),
        ("list task", "did you mean 'tasks'"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(mrbench, tmp_path, line, advice):
    (tmp_path / "file").touch()
    code, out, err = mrbench(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert advice in err
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_syntax_error_or_a_forgotten_suffix_is_one_line(mrbench, tmp_path):
    (tmp_path / "mine.py").write_text("\nclass Mine(:")
    assert mrbench("run --defense mine.py")[::2] == (2, f"error: {tmp_path / 'mine.py'}, line 2: invalid syntax\n")
    assert "did you mean 'mine.py'" in mrbench("run --defense mine")[2]


def test_a_damaged_record_is_a_warning_beside_the_report(mrbench, tmp_path, smoke_run):
    (tmp_path / "bad.record.json").write_text("{")
    code, out, err = mrbench(f"report . {smoke_run[0]}")
    assert (code, "dmac" in out, err.startswith("warning: left out: bad.record.json")) == (0, True, True)


def test_a_missing_gpu_is_one_line(mrbench, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert mrbench("run --device cuda") == (
        2,
        "",
        "error: device 'cuda' is not available: torch finds no GPU; use --device cpu\n",
    )


def test_list_names_what_can_be_chosen(mrbench):
    assert [entry["name"] for entry in json.loads(mrbench("list defenses --json")[1])] == [
        *("none", "random", "m3ddpg", "romance", "daag-cape", "rap", "eir-mappo", "dmac", "ame", "r-macrl"),
        *("league", "oracle"),
    ]
    settings = {entry["name"]: entry for entry in json.loads(mrbench("list settings --defense dmac --json")[1])}
    assert settings["threat.forgers"]["value"] == 2
    assert "defense.masker.learning_rate" in settings
    assert all(entry["summary"] for entry in settings.values())


@pytest.mark.parametrize("line", ["--help", "run --help", "list", "list tasks --json", "list settings --defense dmac"])
def test_help_and_list_do_not_import_torch(line):
    command = [sys.executable, "-X", "importtime", "-m", "marlrobust_bench", *line.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {entry.split("|")[-1].strip() for entry in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numba"}
    assert result.stdout


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_result(smoke_run, tmp_path):
    options = f"run --defense dmac --attack learned --budget smoke --device cpu --json --out {tmp_path}".split()
    command = [sys.executable, "-m", "marlrobust_bench", *options]
    with subprocess.Popen([*command, "--workers", "2"], stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("work/*/phase-2.safetensors")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not list(tmp_path.glob("records/*"))
    record, expected = json.loads(subprocess.run(command, capture_output=True, check=True).stdout), smoke_run[1][2]
    assert record["team"]["sha256"] == expected.team.sha256
    assert [attempt["outcome"] for attempt in record["attempts"]] == [
        attempt.outcome.model_dump() for attempt in expected.attempts
    ]


@pytest.mark.slow
def test_an_experiment_in_two_workers_counts_jobs_that_differ_only_in_their_settings(mrbench):
    code, out, err = mrbench("experiment styles --budget smoke --workers 2 --set threat.traitors=0")
    assert code == 0
    assert "[9/9]" in err
    assert all(f"defense.styles={count}" in out for count in (2, 6, 14))
