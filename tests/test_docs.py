"""The manual's tables and Python examples are true."""

import re
from pathlib import Path

import pytest

from marlrobust_bench.catalog import TASKS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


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
        headings = re.findall(r"^#+ (.*)", (page.parent / (path or page.name)).read_text("utf-8"), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in headings]
