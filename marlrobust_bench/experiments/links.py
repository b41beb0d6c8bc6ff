"""The DMAC paper's decentralisation analysis: how evenly a team uses its links (its figure 5 and table 3)."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import torch
from matplotlib.figure import Figure
from torch import Tensor

from marlrobust_bench.compute.devices import one_thread
from marlrobust_bench.experiments.figures import save_figure
from marlrobust_bench.experiments.subjects import Subject
from marlrobust_bench.teams.channel import live_links

MEASURES = ("high", "low", "mean", "deviation", "Gini")


def link_frequencies(subject: Subject) -> Tensor:
    """[receiver, sender]: the percentage of the clean steps with both alive at which a link was open, else NaN."""
    opened, live = torch.zeros(2, subject.team.units, subject.team.units)
    for moment, playing, _ in subject.watch(None):
        assert moment.decision.inbox
        opened += moment.decision.inbox.open[playing].sum(0)
        live += live_links(moment.before.alive)[playing].sum(0)
    return torch.div(100 * opened, live)


def gini(values: Tensor) -> float:
    """Half the mean difference between two values, over the mean: 0 when all are equal."""
    return float((values[:, None] - values).abs().mean() / (2 * values.mean())) if values.any() else 0.0


def spread(frequencies: Tensor) -> tuple[float, ...]:
    """Each of `MEASURES`."""
    values = frequencies[~frequencies.isnan()]
    if not len(values):
        return (float("nan"),) * len(MEASURES)
    return *map(float, (values.max(), values.min(), values.mean(), values.std(correction=0))), gini(values)


def draw_links(subjects: Sequence[Subject]) -> str:
    """The maps are the first seed's, because slots mean other things to another seed. The measures are over all."""
    maps: dict[str, list[Tensor]] = defaultdict(list)
    with one_thread():
        for each in subjects:
            ablated = ", gates only" * getattr(each.plan.settings.defense, "gates_only", False)
            maps[f"{each.record.comm}, {each.record.defense}{ablated}"].append(link_frequencies(each))
    comms, width = len({each.record.comm for each in subjects}), max(map(len, maps))
    figure = Figure(figsize=(3.4 * len(maps) / comms + 1, 3.2 * comms), layout="constrained")
    panels = figure.subplots(comms, len(maps) // comms, squeeze=False)
    lines = [f"{'% of steps open':{width}}" + "".join(f"{name:>11}" for name in MEASURES)]
    for axes, (label, seeds) in zip(panels.flat, maps.items(), strict=True):
        *percents, inequality = map(fmean, zip(*map(spread, seeds), strict=True))
        lines.append(f"{label:{width}}" + "".join(f"{value:11.1f}" for value in percents) + f"{inequality:11.3f}")
        image = axes.imshow(seeds[0].numpy(), cmap="Blues", vmin=0, vmax=100)
        axes.set(title=label, xlabel="sender", ylabel="receiver")
        axes.locator_params(integer=True)
    figure.colorbar(image, ax=panels, label="% of steps open", shrink=0.6)
    return "\n".join([*lines, save_figure(figure, "links", subjects)])
