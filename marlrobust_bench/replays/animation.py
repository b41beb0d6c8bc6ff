"""Drawing an episode as a GIF."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyArrowPatch, Rectangle
from PIL import Image

from marlrobust_bench.atomic import drafting
from marlrobust_bench.replays.episode import Episode, Frame
from marlrobust_bench.replays.scenery import DANGER, FOE, GOAL, Thing

LOYAL = "#2563eb"
ROLES = {"traitor": "#dc2626", "forced action": "#d97706", "forger": "#a21caf"}
SCENERY = {"enemy": FOE, "goal": GOAL, "collision": DANGER}
CUT = "#111827"
INCHES, DPI = 5.0, 100
WHOLE_MILLISECONDS, FRAME_MILLISECONDS, LAST_MILLISECONDS = 9000, (80, 700), 2000


def _draw_thing(axes: Axes, thing: Thing, colour: str, layer: int) -> None:
    (x, y), radius = thing.at, thing.radius
    shape = Rectangle((x - radius, y - radius), 2 * radius, 2 * radius) if thing.square else Circle((x, y), radius)
    axes.add_patch(shape).set(facecolor=colour, edgecolor="white", linewidth=0.6, zorder=layer)
    if thing.health is not None:
        for share, ink in ((1, "#d1d5db"), (thing.health, "#16a34a")):
            axes.add_patch(
                Rectangle((x - radius, y + 1.15 * radius), 2 * radius * share, 0.12, color=ink, lw=0, zorder=4)
            )


def _draw(axes: Axes, frame: Frame) -> None:
    agents = frame.sketch.agents
    for thing in frame.sketch.things:
        _draw_thing(axes, thing, thing.colour, 1)
    for first, second in frame.cut:
        axes.add_line(Line2D(*zip(agents[first].at, agents[second].at, strict=True), c=CUT, ls=":", lw=1.4, zorder=2))
    for sender, receiver in frame.forged:
        arrow = FancyArrowPatch(agents[sender].at, agents[receiver].at, arrowstyle="-|>", mutation_scale=9, shrinkB=7)
        axes.add_patch(arrow).set(color=ROLES["forger"], alpha=0.6, linewidth=0.9, zorder=2)
    for slot, agent in agents.items():
        _draw_thing(axes, agent, ROLES.get(frame.roles.get(slot, ""), LOYAL), 3)
        mark = "\N{MULTIPLICATION SIGN}" if slot in frame.roles else str(slot)  # not by colour alone
        axes.text(*agent.at, mark, color="white", ha="center", va="center_baseline", size=7, weight="bold", zorder=5)


def _legend(frames: list[Frame]) -> list[Line2D]:
    roles = {"teammate": LOYAL} | {role: ROLES[role] for frame in frames for role in frame.roles.values()}
    colours = {thing.colour for frame in frames for thing in frame.sketch.things}
    roles |= {name: colour for name, colour in SCENERY.items() if colour in colours}
    keys = [Line2D([], [], color=colour, marker="o", linestyle="", label=role) for role, colour in roles.items()]
    if any(frame.forged for frame in frames):
        keys.append(Line2D([], [], color=ROLES["forger"], marker=">", markersize=4, lw=1, label="forged message"))
    if any(frame.cut for frame in frames):
        keys.append(Line2D([], [], color=CUT, linestyle=":", label="cut link"))
    return keys


def write_gif(episode: Episode, title: tuple[str, str], path: Path) -> None:
    frames, last = episode.frames, len(episode.frames) - 1
    things = [thing for frame in frames for thing in (*frame.sketch.things, *frame.sketch.agents.values())]
    places, radii = np.array([thing.at for thing in things]), np.array([[thing.radius] for thing in things])
    low, high = (places - 1.6 * radii).min(0), (places + 1.6 * radii).max(0)
    tall = float(np.clip((high - low)[1] / (high - low)[0], 0.4, 1)) * INCHES
    slack = np.array([0, max(0, tall / INCHES * (high - low)[0] - (high - low)[1]) / 2])
    low, high = low - slack, high + slack
    figure = Figure(figsize=(INCHES, tall + 1.1), dpi=DPI)
    canvas, axes = FigureCanvasAgg(figure), figure.add_axes((0.02, 0.35 / (tall + 1.1), 0.96, tall / (tall + 1.1)))
    figure.text(
        0.5,
        1 - 0.08 / (tall + 1.1),
        "\n".join(textwrap.shorten(line, 70) for line in title),
        ha="center",
        va="top",
        size=9,
        parse_math=False,
    )
    figure.legend(
        handles=_legend(frames),
        loc="lower center",
        ncols=5,
        columnspacing=0.8,
        handletextpad=0.3,
        frameon=False,
        fontsize=8,
        borderaxespad=0.2,
    )
    ending = {True: ", won", False: ", lost", None: ""}[episode.won]
    images = []
    for step, frame in enumerate(frames):
        axes.clear()
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal", anchor="N")
        axes.set_axis_off()
        axes.set_title(f"step {step} of {last}, return {frame.returned:.1f}{ending * (step == last)}", size=10, pad=4)
        _draw(axes, frame)
        canvas.draw()  # type: ignore[no-untyped-call]
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))  # type: ignore[no-untyped-call]
    each = int(np.clip(WHOLE_MILLISECONDS / last, *FRAME_MILLISECONDS))
    with drafting(path) as draft:
        images[0].save(
            draft, "GIF", save_all=True, append_images=images[1:], duration=[*[each] * last, LAST_MILLISECONDS], loop=0
        )
