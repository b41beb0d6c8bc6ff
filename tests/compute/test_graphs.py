"""Graphed and eager training must agree.

Without a GPU, `Tape` stands in for a CUDA graph: it replays the recorded operations on the same memory, runs none
of the Python again, and refuses whatever would make the host wait.
"""

import pytest
import torch
from support import CPU, PPO_ATTACKERS, THREATS, episodes, lively_team, maker
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from marlrobust_bench import load_team, run
from marlrobust_bench.arena import scoring
from marlrobust_bench.compute import graphs, kernels
from marlrobust_bench.learners import trainer
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.settings.learners import PpoSettings, QmixSettings

WAITS_FOR_THE_DEVICE = ("_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "is_nonzero", "equal")
SMALL = {"envs": 4, "length": 6, "final_learning_rate_share": 0.1}
PPO, QMIX = PpoSettings(**SMALL, minibatches=2), QmixSettings(**SMALL, buffer_rollouts=5, updates=2, batch=4)
CASES = [(threat, "team", PPO) for threat in THREATS]
CASES += [
    *((threat, "attacker", PPO) for threat in PPO_ATTACKERS),
    ("masker", "attacker", QMIX),
    ("clean", "team", QMIX),
]


class Tape(TorchDispatchMode):
    recording = None

    def __init__(self, function):
        super().__init__()
        self.function, self.calls, self.steps = function, 0, []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation.__name__.split(".")[0] not in WAITS_FOR_THE_DEVICE, operation
        # Aliases keep today's shapes, whatever later changes the originals' in place.
        frozen = torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}))
        result = operation(*args, **(kwargs or {}))
        outputs = [leaf.detach() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]

        def again():
            fresh = [leaf for leaf in tree_leaves(operation(*frozen[0], **frozen[1])) if isinstance(leaf, torch.Tensor)]
            for old, new in zip(outputs, fresh, strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)

        if operation.namespace == "aten" and torch.Tag.inplace_view not in operation.tags:
            self.steps.append(again)
        return result

    def __call__(self):
        self.calls += 1
        if self.calls <= graphs.EAGER_CALLS:
            return self.function()
        if self.steps:
            with torch.no_grad():
                for step in self.steps:
                    step()
        else:
            Tape.recording = self
            with self:
                self.result = self.function()
            Tape.recording = None
        return self.result.clone()


def use_tapes(monkeypatch):
    bind = kernels.bind_cpu

    def bind_recorded(*arguments):
        launch = bind(*arguments)

        def recorded():
            if Tape.recording:
                Tape.recording.steps.append(launch)
            launch()

        return recorded

    monkeypatch.setattr(Tape, "recording", None)
    monkeypatch.setattr(kernels, "bind_cpu", bind_recorded)
    for module in (trainer, scoring):
        monkeypatch.setattr(module, "graphed", lambda function, device: Tape(function))


def train_and_score(threat_name, who, settings, device):
    torch.manual_seed(0)
    make_task = maker("traffic-easy", device)
    team, threat = lively_team(make_task.spec).to(device), THREATS[threat_name](make_task.spec)
    if isinstance(getattr(threat, "attack", None), torch.nn.Module):
        threat.attack.to(device)
    learner = make_learner(team if who == "team" else threat.attack, settings, make_task)
    trainer.Trainer(make_task, seed=0).train(learner, team, threat, 8 * settings.steps_per_update, (0, 1))
    return learner.state_dict(), episodes(make_task, 8).play(team, threat)


@pytest.mark.parametrize(("threat", "who", "settings"), CASES)
def test_replaying_a_recording_matches_eager_training(threat, who, settings, monkeypatch):
    eager = train_and_score(threat, who, settings, CPU)
    use_tapes(monkeypatch)
    torch.testing.assert_close(train_and_score(threat, who, settings, CPU), eager)


@pytest.mark.gpu
@pytest.mark.parametrize(("threat", "who", "settings"), CASES)
def test_cuda_graphs_match_eager_training(threat, who, settings, monkeypatch):
    replayed = train_and_score(threat, who, settings, torch.device("cuda"))
    monkeypatch.setattr(graphs, "EAGER_CALLS", 10**9)
    eager = train_and_score(threat, who, settings, torch.device("cuda"))
    torch.testing.assert_close(replayed, eager, rtol=1e-3, atol=1e-3)


DEFENSES = {
    ("daag-cape", "mappo"): {"defense.iterations": 2, "defense.traitor.envs": 4, "defense.traitor.length": 2},
    ("eir-mappo", "mappo"): {"team.steps": 96, "defense.traitor.envs": 4},
    ("rap", "mappo"): {"team.steps": 96, "defense.traitor.envs": 4},
    ("league", "mappo"): {"team.steps": 192, "defense.recruits": 2, "defense.traitor.envs": 4},
    ("m3ddpg", "maddpg"): {"team.steps": 96},
    ("m3ddpg", "qmix"): {"team.steps": 96},
    ("romance", "qmix"): {"team.steps": 640, "defense.attacker.envs": 4, "defense.attacker.length": 2},
    ("ame", "qmix"): {"team.steps": 96, "task.agents": 5, "defense.samples": 3},
    ("r-macrl", "mappo"): {
        "team.steps": 1928,
        "defense.team_share": 0.05,
        "ppo.length": 12,
        **{f"defense.{learner}.envs": 4 for learner in ("learner", "forger")},
    },
}


def defended_weights(defense, backbone, device, out):
    tiny = {
        f"{learner}.{name}": size
        for learner in ("ppo", "qmix", "maddpg")
        for name, size in (("envs", 4), ("length", 2))
    }
    tiny |= {"team.steps": 336, "score.episodes": 4, "qmix.updates": 1, "maddpg.updates": 1} | DEFENSES[
        defense, backbone
    ]
    comm = {"ame": "i2c", "r-macrl": "tarmac"}.get(defense)
    (record,) = run(
        defense, task="spread", comm=comm, backbone=backbone, budget="smoke", set=tiny, device=device, out=out
    )
    return load_team(record, out=out).state_dict()


@pytest.mark.parametrize(("defense", "backbone"), DEFENSES)
def test_replaying_a_recording_matches_an_eager_defense(defense, backbone, monkeypatch, tmp_path):
    eager = defended_weights(defense, backbone, "cpu", tmp_path / "eager")
    use_tapes(monkeypatch)
    torch.testing.assert_close(defended_weights(defense, backbone, "cpu", tmp_path / "taped"), eager)


@pytest.mark.gpu
@pytest.mark.parametrize(("defense", "backbone"), DEFENSES)
def test_cuda_graphs_match_an_eager_defense(defense, backbone, monkeypatch, tmp_path):
    replayed = defended_weights(defense, backbone, "cuda", tmp_path / "graphed")
    monkeypatch.setattr(graphs, "EAGER_CALLS", 10**9)
    eager = defended_weights(defense, backbone, "cuda", tmp_path / "eager")
    torch.testing.assert_close(replayed, eager, rtol=1e-3, atol=1e-3)
