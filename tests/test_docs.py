"""The manual's tables and Python examples are true."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from marlrobust_bench.catalog import TASKS
from marlrobust_bench.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("task", TASKS.entries.values(), ids=TASKS.entries)
def test_the_task_table_matches_the_catalog(task):
    cells = [f"`{task.name}`", *task.sizes, f"{task.preset('quick')['team.steps']:,}", task.version]
    assert f"| {' | '.join(map(str, cells))} |" in (ROOT / "docs/tasks.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {"__name__": __name__})
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / (path or page.name)
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_use_options_that_exist(page):
    """`ci/check-wheel` also runs the tutorial's."""
    commands = get_command(app).commands
    for line in re.findall(
        r"^(?:\.venv/bin/)?mrbench ([^#\n]*)", page.read_text("utf-8").replace("\\\n", ""), re.MULTILINE
    ):
        name, *words = shlex.split(line)
        commands[name].make_context(name, words)
