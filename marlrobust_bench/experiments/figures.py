"""The DAAG+CAPE paper's figures 2, 3 and 6, as PNG files in the run folder."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.manifold import TSNE
from torch import Tensor
from torch.nn import functional

from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.atomic import drafting
from marlrobust_bench.benchmark.plan import digest
from marlrobust_bench.compute.devices import one_thread
from marlrobust_bench.experiments.parts import PROBE_STEP, probe_accuracy
from marlrobust_bench.experiments.subjects import Codes, Subject
from marlrobust_bench.names import file_name
from marlrobust_bench.report.intervals import estimate
from marlrobust_bench.report.plots import band, curve_figure

LENGTHS = (1, 2, 4, 6, 8, 12, 16)
FEWEST_SCATTERED, SCATTERED = 10, 1000


def save_figure(figure: Figure, name: str, subjects: Sequence[Subject]) -> str:
    """Named by its teams and scores, so that a figure of other seeds or settings never replaces it."""
    shown = digest([[each.record.team.sha256, each.record.settings] for each in subjects])[:8]
    path = subjects[0].root / "figures" / f"{file_name(subjects[0].record.task, name, shown)}.png"
    with drafting(path) as draft:
        figure.savefig(draft, format="png", dpi=150)
    return f"Figure: {path}\n"


def draw_curves(subjects: Sequence[Subject]) -> str:
    curves, first = defaultdict(list), subjects[0].record
    for record in (subject.record for subject in subjects if subject.record.pool_curve):
        curves[f"{record.defense} ({record.backbone})"].append(record.pool_curve)
    if not curves:
        return "No figure: no traitor played.\n"
    figure = curve_figure(first.task, first.score_unit, {"beside the held-out pool": curves})
    return save_figure(figure, "curves", subjects)


def _directions(step: Codes, members: int) -> Tensor:
    """Each member's mean unit embedding. The product of two is the mean cosine between their embeddings."""
    units = functional.normalize(step.codes, dim=-1)
    return torch.stack([units[step.member == member].mean(0) for member in range(members)])


def draw_embeddings(subjects: Sequence[Subject]) -> str:
    """Embeddings and similarities are the first seed's; probe accuracy is over all seeds."""
    first = subjects[0]
    if not (first.team.insight and first.record.pool):
        return "No figure: it needs CAPE and a traitor.\n"
    with one_thread():
        seeds = [each.codes(Swap(each.generator, each.generator.units)) for each in subjects]
        tested = first.codes(Swap(first.pool))
    reach = min(map(len, [*seeds, tested]))
    lengths, at, styles = [n for n in LENGTHS if n <= reach], min(PROBE_STEP, reach) - 1, first.generator.styles
    if len(seeds[0][at].codes) < FEWEST_SCATTERED:
        return "No figure: too few episodes; raise score.episodes.\n"
    figure = Figure(figsize=(14, 4), layout="constrained")
    scatter, probe, similarity = figure.subplots(1, 3)

    codes, members = seeds[0][at].codes[:SCATTERED].numpy(), seeds[0][at].member[:SCATTERED].numpy()
    points = TSNE(perplexity=min(30, len(codes) - 1), random_state=0).fit_transform(codes)
    dots = scatter.scatter(*points.T, c=members, cmap="tab10" if styles <= 10 else "turbo", s=8)
    scatter.legend(
        *dots.legend_elements(num=None), title="style", fontsize="x-small", loc="upper left", bbox_to_anchor=(1, 1)
    )
    scatter.set(title=f"t-SNE of local embeddings after {at + 1} steps", xticks=[], yticks=[])

    accuracies = [[probe_accuracy(steps[length - 1]) for steps in seeds] for length in lengths]
    band(probe, lengths, accuracies, "linear probe")
    probe.axhline(100 / styles, color="grey", linestyle=":", label="chance")
    probe.set(title="Style read from unseen episodes", xlabel="steps seen", ylabel="accuracy, %", ylim=(0, 100))
    probe.legend()

    cosines = _directions(tested[at], first.pool.policies) @ _directions(seeds[0][at], styles).T
    figure.colorbar(similarity.imshow(cosines.numpy(), aspect="auto"))
    similarity.set(title="Mean cosine similarity", xlabel="training style", ylabel="member of the held-out pool")
    for axis in (probe.xaxis, similarity.xaxis, similarity.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    lines = [
        f"Probe after step {length}, %: {estimate(each)}" for length, each in zip(lengths, accuracies, strict=True)
    ]
    nearest = ", ".join(f"{cosine:.2f}" for cosine in cosines.amax(1).tolist())
    lines += [f"Cosine of each member of the pool with its nearest style: {nearest}"]
    return "\n".join([*lines, save_figure(figure, "embeddings", subjects)])
