"""Each format is read back by the program that it is for."""

import csv
import io
import json
import shutil
import subprocess

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

from marlrobust_bench import make_report

HOSTILE = r"=1+1 <img src=x onerror=alert(1)> ../../x $\bad{&%#_^~ é中"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture
def folder(entry):
    entry("none", learned=[9, 10, 11], mask=[50, 51, 52])
    entry("dmac", {"flags": ["still-improving"]}, learned=[100, 100, 100], mask=[4, 5, 6])
    return entry(HOSTILE, {"changed_settings": {f"defense.{HOSTILE}": HOSTILE}}, learned=[20, 21, 22])


@needs("chromium")
def test_the_page_sorts_filters_fits_a_phone_and_loads_nothing(folder, tmp_path):
    make_report(folder, output=tmp_path / "board.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, events = browser.new_page(viewport={"width": 375, "height": 700}), []
        for event in ("request", "dialog", "pageerror", "console"):
            page.on(event, lambda what, event=event: events.append(event))
        page.goto((tmp_path / "board.html").as_uri())
        board = page.locator("section").first

        def names():
            return board.locator("td.name:visible").all_text_contents()

        assert names() == ["dmac", "none", HOSTILE]
        board.get_by_role("button", name="forgery").click()
        assert names() == ["dmac", HOSTILE, "none"]
        for expected in (["none", "dmac", HOSTILE], ["dmac", "none", HOSTILE]):
            board.get_by_role("button", name="mask").click()
            assert names() == expected
        page.get_by_label("Hide flagged rows").check()
        assert names() == ["none", HOSTILE]
        page.get_by_label("Filter").fill("Navigation CONTROL")
        assert names() == ["none"]
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.get_by_label("Filter").fill("nothing like it")
        assert page.get_by_text("No row matches").is_visible()
        assert (events, page.locator("img").count()) == (["request"], 0)


@needs("pdflatex")
def test_the_latex_compiles_within_the_margins(folder, tmp_path):
    table = make_report(folder, output=tmp_path / "table.tex")
    paper = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert log.returncode == 0, log.stdout
    assert b"Overfull" not in log.stdout
    assert r"\$\textbackslash{}bad\{\&\%\#\_" in table
    assert r"\textbf{52.5}" in table


def test_names_stay_text_in_markdown_and_csv(folder):
    assert r"\<img src=x onerror=alert(1)\> ../../x \$\\bad{\&%\#\_" in make_report(folder, format="markdown")
    assert f"'{HOSTILE}" in [line["defense"] for line in csv.DictReader(io.StringIO(make_report(folder, format="csv")))]


def test_marl_eval_gets_each_seeds_final_scores(folder):
    (tasks,) = json.loads(make_report(folder, format="marl-eval")).values()
    runs = tasks["mask"]["dmac (t2mac/mappo)"]
    assert [run["absolute_metrics"]["score"] for run in runs.values()] == [[4], [5], [6]]
    assert runs["seed_0"]["step_1"].keys() == {"step_count", *runs["seed_0"]["absolute_metrics"]}


@pytest.mark.filterwarnings("ignore:Glyph")
def test_figures_and_curves_stay_in_their_folders(store, smoke_run, tmp_path):
    record = smoke_run[1][2]
    fewer = {"settings": record.settings | {"threat": record.settings["threat"] | {"forgers": 1}}}
    names = {"defense": HOSTILE, "task": HOSTILE, "weights": "same"}
    store(70, **fewer, changed_settings={"threat.forgers": 1}, **names)
    place = tmp_path / "a" / "b" / "c"
    make_report(store(40, **names), figures=place / "figures", tensorboard=place / "events")
    written = {file for file in tmp_path.rglob("*") if file.is_file() and file.parent.name != "runs"}
    (events,) = place.glob("events/*/*/training/*")
    assert written == {events, *place.glob("figures/*.png"), *place.glob("figures/*.pdf")}
    kinds = sorted(file.stem.split("_")[-2] for file in place.glob("figures/*.png"))
    assert kinds == ["curves", "matrix", "matrix", "threat-forgers"]
    assert all(len(Image.open(file).getcolors(10**6)) > 50 for file in place.glob("figures/*.png"))
    points = [(e.step, e.summary.value[0].tensor.float_val[0]) for e in EventFileLoader(str(events)).Load() if e.step]
    assert points == [(point.steps, pytest.approx(point.score)) for point in record.training_curve]
    assert points[-1][1] > points[0][1]
