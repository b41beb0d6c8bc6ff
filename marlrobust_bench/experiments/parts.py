"""Whether the parts of the teammate defenses do their jobs. Accuracies and scores are in percent or points."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from marlrobust_bench.arena.takeovers import Force, ForceAttack, Swap
from marlrobust_bench.attacks.scripted import idle, random_strikes
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.benchmark.weights import frozen
from marlrobust_bench.compute.devices import one_thread
from marlrobust_bench.compute.random import seeded_weights
from marlrobust_bench.defenses.romance.attackers import SparseAttackers
from marlrobust_bench.experiments.subjects import CPU, Codes, Subject
from marlrobust_bench.settings.defenses import EirMappoSettings, RomanceSettings

Measures = Iterator[tuple[str, float]]
PROBE_STEP = 8  # after which most agents of a small battle are still alive


def predictor_accuracy(subject: Subject) -> float:
    """From each traitor's trajectory up to the last step that it survived."""
    generator, right = subject.generator, torch.zeros(subject.episodes.count, dtype=torch.bool)
    for moment, playing, arena in subject.watch(Swap(generator, generator.units)):
        assert moment.takeover
        guess = generator.predict(generator.trajectory(arena.memory))[:, 0].argmax(-1)
        seen = playing & ~moment.after.finished & moment.takeover.seized.any(-1)
        right = (guess == moment.takeover.member).where(seen, right)
    return 100 * right.float().mean().item()


def probe_accuracy(step: Codes) -> float:
    """A linear probe of one agent's embedding, fitted on the even episodes and tested on the odd ones."""
    test = step.episode % 2 == 1
    if len(step.member[~test].unique()) < 2 or not test.any():
        return float("nan")
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    probe.fit(step.codes[~test].numpy(), step.member[~test].numpy())
    return 100 * float(probe.score(step.codes[test].numpy(), step.member[test].numpy()))


def _styles(subject: Subject) -> Measures:
    generator = subject.generator
    if not generator.bonus_weight:
        yield "style predictor, without the diversity reward", predictor_accuracy(subject)
        return
    yield "chance among the styles", 100 / generator.styles
    yield "style predictor", predictor_accuracy(subject)
    if subject.team.insight:
        steps = subject.codes(Swap(generator, generator.units))[:PROBE_STEP]
        yield f"linear probe of an agent's embedding after {len(steps)} steps", probe_accuracy(steps[-1])


def _evolved_attackers(subject: Subject, undefended: Subject) -> Measures:
    settings, weights = subject.plan.settings.defense, subject.kept("archive")
    assert isinstance(settings, RomanceSettings)
    with seeded_weights(0):
        blank = SparseAttackers(subject.episodes.make_task.spec, settings.attacker, len(weights["network.biases.0"]))
    attacks: dict[str, ForceAttack] = {"evolved": frozen(blank, weights, CPU), "random": random_strikes}
    for victim, team in (("undefended team", undefended.team), ("ROMANCE's team", subject.team)):
        for name, attack in attacks.items():
            outcome = subject.episodes.score(team, Force(attack, settings.times))
            yield f"{victim} under {name} attackers, K = {settings.times}", outcome.score


def _belief(subject: Subject) -> Measures:
    settings, spec = subject.plan.settings.defense, subject.episodes.make_task.spec
    assert isinstance(settings, EirMappoSettings)
    with seeded_weights(0):
        hijacker = frozen(Traitors(spec, settings.traitor.hidden, settings.traitors), subject.kept("hijacker"), CPU)
    hijacker.samples = True
    yield "chance among the teammates", 100 / (spec.agents - 1)
    for name, attack in (("its own hijacker", hijacker), ("an idle teammate", idle)):
        steps = subject.codes(Swap(attack))
        codes, _, agent, traitor, _ = map(torch.cat, zip(*steps, strict=True))
        place = codes[:, :-1].argmax(-1)  # in a view, which skips the viewer
        suspect = place + (place >= agent)
        yield f"belief names {name}, over all steps", 100 * (suspect == traitor).float().mean().item()


def _measures(subject: Subject, others: Sequence[Subject]) -> Measures:
    record = subject.record
    if record.defense == "daag-cape":
        yield from _styles(subject)
    elif record.defense == "eir-mappo":
        yield from _belief(subject)
    elif record.defense == "romance":
        undefended = next(each for each in others if (each.record.defense, each.record.seed) == ("none", record.seed))
        yield from _evolved_attackers(subject, undefended)


def measure_parts(subjects: Sequence[Subject]) -> str:
    values = defaultdict(list)
    with one_thread():
        for subject in subjects:
            for name, value in _measures(subject, subjects):
                values[name].append(value)
    width = max(map(len, values))
    lines = (
        f"{name:{width}}  {fmean(each):5.1f}  {', '.join(f'{v:.1f}' for v in each)}" for name, each in values.items()
    )
    return "\n".join([f"{'measure':{width}}   mean  each seed", *lines, ""])
