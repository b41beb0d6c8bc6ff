"""The README's picture: each team's score without attack, and each seed's under the ranked threats."""

from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from leaderboards.tools.measures import records_of
from marlrobust_bench.report.ranking import mean_over
from marlrobust_bench.report.tables import Report


def draw_boards(path: Path) -> None:
    boards = [board for board in Report.of(records_of()).boards if any(entry.overall for entry in board.entries)]
    rows = [len(board.entries) + 1 for board in boards]
    figure = Figure(figsize=(7.5, 0.8 + 0.27 * sum(rows) + 0.3 * len(boards)), layout="constrained")
    panels = figure.subplots(len(boards), sharex=True, squeeze=False, height_ratios=rows)[:, 0]
    for axes, board in zip(panels, boards, strict=True):
        places = range(len(board.entries))
        clean = [fmean(record.clean.score for record in entry.teams.values()) for entry in board.entries]
        # An oracle has not met every attack, and so has no `overall`.
        scores = [mean_over({t: s for t, s in e.threats.items() if t not in board.left_out}) for e in board.entries]
        seeds = [(score, place) for place in places for score in scores[place].values()]
        axes.barh(places, clean, color="#dfe4ea", label="without attack")
        axes.barh(places, [fmean(each.values()) for each in scores], color="#3b7dd8", label="attacked")
        axes.scatter(*zip(*seeds, strict=True), s=9, color="#14171c", label="one seed", zorder=3, clip_on=False)
        axes.set_yticks(places, [entry.label for entry in board.entries], size="small")
        axes.set_title(board.title, loc="left", size="medium")
        axes.set(xlim=(0, 100), ylim=(len(places) - 0.4, -0.6))
        axes.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel(boards[-1].first.score_unit)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)
