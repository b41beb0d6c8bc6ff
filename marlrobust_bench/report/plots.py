"""A board's figures: learning curves, the score against an attack's budget, and defenses by attackers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from statistics import fmean

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from marlrobust_bench.atomic import drafting
from marlrobust_bench.names import file_name
from marlrobust_bench.report.boards import Board
from marlrobust_bench.report.entries import threat_of
from marlrobust_bench.report.groups import Group
from marlrobust_bench.report.intervals import estimate
from marlrobust_bench.report.tables import printable
from marlrobust_bench.results import CurvePoint, Record

STYLE = {"text.parse_math": False, "pdf.fonttype": 42, "axes.spines.top": False, "axes.spines.right": False}
MOST_ENTRIES = 20  # the best of a board; more cannot be told apart
BUDGETS = {
    "threat.traitors": ("swap", "switch", "multi"),
    "threat.switch_every": ("switch",),
    "threat.forced": ("forced",),
    "threat.forgers": ("forgery",),
    "threat.forgery_bound": ("forgery",),
    "threat.cut_share": ("mask",),
    "threat.observation_radius": ("observation",),
    "attack.steps": ("swap", "switch", "multi", "forced", "forgery", "mask"),
}
"""The threats that each setting bears on."""
UNBOUNDED = 2.0  # the whole width of the channel
Curves = Mapping[str, Sequence[Sequence[CurvePoint]]]
"""Each seed's, by label."""


def band(axes: Axes, x: Sequence[float], seeds: Sequence[Sequence[float]], label: str, index: int = 0) -> None:
    """The mean of the seeds at each x, with its 95% interval."""
    mean, half = np.array([(each.mean, each.half or 0) for each in map(estimate, seeds)]).T
    style = {"color": f"C{index % 10}", "linestyle": "-" if index < 10 else "--", "marker": "o" if len(x) < 15 else ""}
    axes.plot(x, mean, label=f" {printable(label)}", markersize=3, **style)  # type: ignore[arg-type]
    axes.fill_between(x, mean - half, mean + half, color=style["color"], alpha=0.12, linewidth=0)


def _frame(axes: Axes, unit: str, xlabel: str, ylabel: str) -> None:
    axes.set(xlabel=xlabel, ylabel=f"{unit} {ylabel}")
    axes.grid(alpha=0.25)
    if unit != "return":
        axes.set_ylim(-2, 102)


def _titled(title: str, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(printable(title), fontsize="medium", parse_math=False)
    return figure


def curve_figure(title: str, unit: str, panels: Mapping[str, Curves]) -> Figure:
    labels = list(dict.fromkeys(label for curves in panels.values() for label in curves))
    figure = _titled(title, 3 + 4 * len(panels), 3.8 + 0.12 * len(labels))
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (ylabel, curves) in zip(all_axes, panels.items(), strict=True):
        for label, seeds in curves.items():
            steps = [point.steps for point in seeds[0]]
            scores = [np.interp(steps, [p.steps for p in seed], [p.score for p in seed]) for seed in seeds]
            band(axes, steps, np.transpose(scores).tolist(), label, labels.index(label))
        _frame(axes, unit, "environment steps", ylabel)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def _learning(board: Board) -> Figure | None:
    panels: dict[str, dict[str, list[list[CurvePoint]]]] = defaultdict(dict)
    for entry in board.entries[:MOST_ENTRIES]:
        if curves := [record.training_curve for record in entry.teams.values() if record.training_curve]:
            panels["in its own training episodes"][entry.label] = curves
        if curves := [r.pool_curve for group in entry.groups.values() for r in group.records if r.pool_curve]:
            panels["beside the held-out pool"][entry.label] = curves
    return curve_figure(board.title, board.first.score_unit, panels) if panels else None


def _matrix(board: Board) -> Figure | None:
    entries = board.entries[:MOST_ENTRIES]
    scores: dict[tuple[str, str], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row, entry in enumerate(entries):
        for record in (record for group in entry.groups.values() for record in group.records):
            for attempt in filter(lambda each: each.counted, record.attempts):
                scores[record.attack, attempt.name][row].append(attempt.outcome.score)
    if not scores:
        return None
    columns = sorted(scores, key=lambda column: column[0])
    clean = [fmean(record.clean.score for record in entry.teams.values()) for entry in entries]
    means = np.array([[own, *(fmean(scores[c].get(row, [np.nan])) for c in columns)] for row, own in enumerate(clean)])
    figure = _titled(board.title, 4.5 + 0.38 * len(columns), 2.6 + 0.34 * len(entries))
    axes, bounded = figure.subplots(), board.first.score_unit != "return"
    image = axes.imshow(
        means, cmap="viridis", aspect="auto", vmin=0 if bounded else None, vmax=100 if bounded else None
    )
    shades = np.asarray(image.norm(means))
    for (row, column), mean in np.ndenumerate(means):
        if not np.isnan(mean):
            ink, weight = (
                "black" if shades[row, column] > 0.6 else "white",
                "bold" if mean == np.nanmin(means[row]) else "normal",
            )
            axes.text(column, row, f"{mean:.0f}", ha="center", va="center", color=ink, size=8, weight=weight)
    names = ["clean", *(printable(f"{attack}: {attempt}") for attack, attempt in columns)]
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", size="small")
    axes.set_yticks(range(len(entries)), [printable(entry.label) for entry in entries], size="small")
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label=board.first.score_unit, pad=0.01)
    return figure


def _budget_of(record: Record, key: str) -> float | None:
    section, name = key.split(".")
    unset = {"traitors": 1 + (threat_of(record) == "multi"), "forgery_bound": UNBOUNDED}.get(name)
    value = record.settings.get(section, {}).get(name)
    return value if isinstance(value, int | float) else unset


def _against_budgets(boards: Sequence[Board]) -> Iterator[tuple[str, str, Figure]]:
    """Wherever records differ in one of `BUDGETS` and in nothing else."""
    plots: dict[tuple[str, ...], dict[str, dict[float, Group]]] = defaultdict(lambda: defaultdict(dict))
    for entry in (entry for board in boards for entry in board.entries):
        for group in entry.groups.values():
            first = group.first
            for key in (key for key, threats in BUDGETS.items() if threat_of(first) in threats):
                rest = [note for name, note in group.notes.items() if name != key and note not in entry.notes]
                if (value := _budget_of(first, key)) is not None:
                    plots[first.task, first.track, first.budget, first.attack, key, *rest][entry.label][value] = group
    for (task, track, budget, attack, key, *rest), lines in plots.items():
        if shown := [(label, dict(sorted(line.items()))) for label, line in lines.items() if len(line) > 1]:
            title = ", ".join([task, f"{budget} budget", *rest])
            figure = _titled(title, 7, 3.8 + 0.12 * len(shown[:MOST_ENTRIES]))
            axes = figure.subplots()
            for index, (label, line) in enumerate(shown[:MOST_ENTRIES]):
                band(axes, list(line), [list(group.scores.values()) for group in line.values()], label, index)
            _frame(axes, next(iter(line.values())).first.score_unit, key, printable(f"under {attack}"))
            axes.set_xticks(sorted({value for _, line in shown for value in line}))
            figure.legend(loc="outside lower center", ncols=2, frameon=False)
            yield file_name(task, attack, key), title + track, figure


def _figures(boards: Sequence[Board]) -> Iterator[tuple[str, str, Figure]]:
    """Each with its name, and with what tells it from others of that name."""
    drawn = set()
    for board in boards:
        teams = frozenset(record.team.sha256 for entry in board.entries for record in entry.teams.values())
        for kind, figure in (("curves", teams not in drawn and _learning(board)), ("matrix", _matrix(board))):
            if figure:
                yield file_name(board.first.task, kind), board.title, figure
        drawn.add(teams)
    yield from _against_budgets(boards)


def draw_figures(boards: Sequence[Board], folder: Path) -> list[Path]:
    written: list[Path] = []
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        for name, identity, figure in _figures(boards):
            stem = f"{name}_{sha256(identity.encode(errors='replace')).hexdigest()[:6]}"
            while folder / f"{stem}.png" in written:
                stem += "+"
            for kind in ("png", "pdf"):
                written.append(folder / f"{stem}.{kind}")
                with drafting(written[-1]) as draft:
                    figure.savefig(draft, format=kind, dpi=150)
    return written
