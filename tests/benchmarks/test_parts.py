"""Each part by itself, through Python, with the `quick` budget's batches, on one core."""

import pytest
from support import CPU, arena_for, collect, random_legal

from marlrobust_bench import make_task
from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.catalog import ATTACKS, BACKBONES, COMMS, DEFENSES, TASKS, presets
from marlrobust_bench.defenses.interface import TrainingContext
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.trainer import Trainer

SIZES = {
    "small": {"teammates": "battle-3m", "messages": "traffic-easy"},
    "large": {"teammates": "battle-27m_vs_30m", "messages": "traffic-hard"},
}
both_sizes = pytest.mark.parametrize("size", SIZES)
SUITES = {name: entry.load() for name, entry in ATTACKS.entries.items()}


def new_team(size, track, **options):
    plan = make_plan(task=SIZES[size][track], track=track, **options)
    maker = plan.task_maker(CPU)
    return plan, maker, plan.new_team(maker.spec.sizes)


def measure_updates(measure, maker, team, threat, learner):
    arena = arena_for(maker, team, threat, learner.settings.envs)

    def update():
        rollout = collect(arena, learner, learner.settings.length)
        for each in (learner, *learner.tutors):
            each.update(rollout)

    measure(update, learner.settings.steps_per_update)


@pytest.mark.parametrize(("name", "envs"), [*((name, 1024) for name in TASKS.entries), ("battle-3m", 10_240)])
def test_task(measure, name, envs):
    task = make_task(name, envs)
    measure(task.step, envs, rounds=30, setup=lambda: ((random_legal(task.now),), {}))


@both_sizes
@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("comm", COMMS.entries)
def test_team(measure, comm, backbone, size):
    plan, maker, team = new_team(size, "teammates" if comm == "silent" else "messages", comm=comm, backbone=backbone)
    measure_updates(measure, maker, team, None, make_learner(team, plan.team_learner, maker))


@pytest.mark.parametrize("envs", [128, 1280])
def test_growing_batch(measure, envs):
    plan, maker, team = new_team("small", "teammates", overrides={"ppo.envs": envs})
    measure_updates(measure, maker, team, None, make_learner(team, plan.team_learner, maker))


@both_sizes
@pytest.mark.parametrize("name", [name for name in DEFENSES.entries if name != "none"])
def test_defense(measure, name, size):
    """Its whole schedule, with few rounds. Compare it with `test_team` on its backbone."""
    entry = DEFENSES[name]
    few = {key: value for key, value in presets.FEW_ROUNDS.items() if key.split(".")[1] in entry.settings.model_fields}
    plan, maker, team = new_team(size, entry.track or "teammates", defense=name, overrides=few)
    defense, update = plan.make_defense(), plan.team_learner.steps_per_update
    steps = max(defense.fewest_steps(maker.spec, update), (40 if size == "small" else 16) * update)
    trainer = Trainer(maker, seed=0)
    context = TrainingContext(trainer, team, make_learner(team, plan.team_learner, maker), steps)
    measure(lambda: defense.train(context), lambda: trainer.steps, rounds=1, warmup=0)


@both_sizes
@pytest.mark.parametrize(("attack", "method"), [(name, each) for name in SUITES for each in SUITES[name].trained])
def test_attacker(measure, attack, method, size):
    plan, maker, team = new_team(size, ATTACKS[attack].track)
    suite, budget = SUITES[attack], plan.settings.threat
    settings = getattr(plan.settings, suite.trained[method].settings)
    attacker = suite.trained[method].build(maker.spec, team.requires_grad_(False), budget, settings.hidden)
    measure_updates(measure, maker, team, suite.threat(attacker, budget), make_learner(attacker, settings, maker))


@both_sizes
@pytest.mark.parametrize(
    ("attack", "defense"),
    [
        *((name, "none") for name in ("none", "swap", "forced", "heuristic", "mask", "pgd", "observation")),
        *((name, defense) for name in ("none", "pgd") for defense in ("ame", "r-macrl")),
    ],
)
def test_scoring(measure, attack, defense, size):
    """One batch of episodes under the attack's first untrained attempt."""
    plan, maker, team = new_team(size, ATTACKS[attack].track or "messages", defense=defense)
    suite, settings = SUITES[attack], plan.settings
    attempts = [*(make(settings.attack.gradient_steps) for make in suite.gradient.values()), *suite.scripted.values()]
    threat = suite.threat(attempts[0], settings.threat) if attempts else None
    episodes = Episodes(maker, 0, settings.score.batch, settings.score.batch)
    measure(lambda: episodes.score(team.requires_grad_(False), threat), rounds=1, warmup=0)
