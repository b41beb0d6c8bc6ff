"""The settings that each budget and each family of tasks starts from."""

from typing import Any

LEARNERS = ("ppo", "qmix", "maddpg", "forger", "masker", "traitor", "defense.attacker", "defense.learner")
FEW_ROUNDS = {
    "defense.generations": 2,
    "defense.iterations": 2,
    "defense.population": 2,
    "defense.trial_episodes": 1,
    "defense.filters.members": 2,
    "attack.gradient_steps": 2,
}

SMOKE = FEW_ROUNDS | {
    "team.steps": 12_800,
    "attack.steps": 1280,
    "traitor.length": 10,
    "score.episodes": 64,
    **{f"{learner}.envs": 32 for learner in LEARNERS},
}
FULL = {
    "team.steps": 10_000_000,
    "team.hidden": 64,
    "ppo.critic_hidden": 64,
    "attack.steps": 10_000_000,
    "attack.restarts": 3,
    "score.episodes": 10_000,
    "score.batch": 2500,
    **{f"{attacker}.hidden": 64 for attacker in ("forger", "masker")},
    **{f"{learner}.envs": 512 for learner in LEARNERS},
    **{f"{learner}.batch": 256 for learner in ("qmix", "maddpg", "masker", "defense.attacker")},
    **{f"{learner}.buffer_megabytes": 8000 for learner in ("qmix", "maddpg", "masker")},
    "defense.generations": 32,
}


def budgets(team_steps: int, attack_steps: int, agents: int = 1) -> dict[str, dict[str, Any]]:
    """From the steps of `quick`. Work on every link grows with the square of the team, so large ones batch less."""
    quick = {"team.steps": team_steps, "attack.steps": attack_steps}
    if agents > 12:
        quick |= {"score.batch": 50_000 // agents**2, "defense.learner.envs": 16}
    return {"smoke": SMOKE, "quick": quick, "full": FULL}


RENDEZVOUS = {
    "threat.forgers": 2,
    "defense.forgers": 2,
    "threat.observation_radius": 0.15,
    "threat.switch_every": 5,
    "forger.discount": 0.5,
    # Isolating the right agent matters at few steps, so the masker learns slowly here, and DMAC's has few steps.
    "defense.masker.updates": 8,
    "defense.masker.hidden": 64,
    "defense.masker.hypernet_hidden": 64,
    "masker.buffer_rollouts": 64,
    "masker.exploration_share": 0.1,
    "masker.final_epsilon": 0.6,
    "masker.discount": 0.0,
}

# With a small entropy bonus, a junction team settles on always-gas before it has learnt to listen.
_JUNCTION = {
    "ppo.entropy": 0.2,
    "ppo.final_entropy": 0.02,
    "ppo.minibatches": 2,
    "ppo.discount": 0.9,
    # Few pairs of cars can collide at a step, and each request left out wrongly is a crash.
    "team.influence.discount": 0.0,
    "team.influence.quantile": 0.8,
    "team.influence.confidence": 0.3,
    "team.influence.updates": 2,
}
TRAFFIC_EASY = _JUNCTION | {
    "task.arrival": 0.3,
    "team.gate_quantile": 0.25,
    "ppo.discount": 0.8,
    "ppo.learning_rate": 5e-3,
}
# Among many cars, a sender can seldom tell that nobody needs it, and each gate closed wrongly is a crash.
TRAFFIC_MEDIUM = _JUNCTION | {"task.arrival": 0.2, "team.gate_quantile": 0.15}
TRAFFIC_HARD = TRAFFIC_MEDIUM | {"task.arrival": 0.05}

_WIDE = {"team.hidden": 64, "ppo.critic_hidden": 64}

PARTICLES = _WIDE | {
    "threat.observation_radius": 0.05,
    "ppo.minibatches": 2,
    "ppo.entropy": 0.03,
    "ppo.final_entropy": 0.005,
}
# An agent's own reward follows its action at once.
SHAPED_PARTICLES = PARTICLES | {
    "ppo.discount": 0.5,
    "ppo.minibatches": 4,
    "ppo.entropy": 0.02,
    "forger.discount": 0.5,
    "team.gate_quantile": 0.15,
}

BATTLE = _WIDE | {
    "threat.observation_radius": 0.05,
    "ppo.discount": 0.99,
    "ppo.trace": 0.9,
    "ppo.envs": 128,
    "ppo.minibatches": 4,
    "ppo.learning_rate": 2e-3,
    "ppo.entropy": 0.015,
    "ppo.final_entropy": 0.002,
    "qmix.discount": 0.99,
    "qmix.learning_rate": 1e-3,
    "qmix.buffer_rollouts": 128,
    "maddpg.discount": 0.99,
    "maddpg.buffer_rollouts": 128,
    "forger.discount": 0.97,
    "traitor.discount": 0.99,
    "traitor.envs": 128,
    # A forcer that looks less far ahead, or explores less, settles on the first plan that wins it anything.
    "traitor.length": 20,
    "traitor.trace": 0.97,
    "traitor.minibatches": 4,
    "traitor.learning_rate": 1.5e-3,
    "traitor.entropy": 0.1,
    "traitor.final_entropy": 0.015,
    # A defense's own traitors have few steps, and must learn quickly.
    "defense.traitor.length": 10,
    "defense.traitor.trace": 0.9,
    "defense.traitor.minibatches": 2,
    "defense.traitor.learning_rate": 3e-3,
    "defense.traitor.entropy": 0.02,
    "defense.traitor.final_entropy": 0.005,
    "defense.styles": 10,
    "defense.cape.local_size": 15,
    "defense.cape.global_size": 20,
}

# Outside environments are Python, or a whole game, each: few at once, and few episodes in a score.
OUTSIDE = _WIDE | {
    **{f"{learner}.envs": 8 for learner in LEARNERS},
    **{f"{learner}.length": 20 for learner in LEARNERS},
    **{f"{learner}.discount": 0.99 for learner in ("ppo", "qmix", "maddpg", "traitor")},
    **{f"{learner}.learning_rate": 1e-3 for learner in ("ppo", "qmix")},
    "ppo.entropy": 0.02,
    "qmix.buffer_rollouts": 256,
    "score.batch": 8,
}
OUTSIDE_BUDGETS: dict[str, dict[str, Any]] = {
    "smoke": FEW_ROUNDS
    | {
        "team.steps": 1280,
        "attack.steps": 160,
        "attack.restarts": 1,
        "score.episodes": 2,
        **{f"{learner}.envs": 2 for learner in LEARNERS},
    },
    "quick": {"team.steps": 200_000, "attack.steps": 50_000, "score.episodes": 32},
    "full": {"team.steps": 10_000_000, "attack.steps": 2_000_000, "attack.restarts": 3, "score.episodes": 1000},
}
