"""Makes batches of one outside task. Its environments are lent out again and again: a game takes long to launch."""

import time
import weakref
from functools import partial
from pkgutil import resolve_name

import loky
import torch

from marlrobust_bench.errors import UsageError
from marlrobust_bench.settings.tasks import OutsideSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.tasks.outside.environment import Environment, first_legal
from marlrobust_bench.tasks.outside.hosted import HostedTask
from marlrobust_bench.tasks.outside.hosts import Host, LocalHost, WorkerHost

ENVIRONMENTS = {"pettingzoo": "pettingzoo_env:PettingZooEnvironment", "smac": "smac_env:SmacEnvironment"}
FALLBACK_HORIZON = 1000
TIMED_STEPS = 5
WORTH_A_WORKER = 1e-3  # seconds of stepping for each host; a round trip to a worker costs a fraction of that


def _examine(environment: Environment, horizon: int | None, seed: int) -> tuple[TaskSpec, float]:
    """Its sizes, and the seconds that a step takes."""
    view, times = environment.reset(seed), []
    for _ in range(TIMED_STEPS):
        began = time.perf_counter()
        played = environment.step(first_legal(view))
        times.append(time.perf_counter() - began)
        view = environment.reset(seed) if played.terminated or played.truncated else played.view
    spec = TaskSpec(
        agents=len(view.obs),
        obs_size=view.obs.shape[1],
        state_size=len(view.state),
        actions=view.legal.shape[1],
        horizon=horizon or environment.horizon or FALLBACK_HORIZON,
        has_win=environment.has_win,
        has_illegal_actions=True,
        idle_action=environment.idle_action,
        capturable=False,
        engine=environment.engine,
    )
    return spec, min(times)


def _close(hosts: list[Host]) -> None:
    for host in hosts:
        host.close()


class Builder:
    def __init__(self, kind: str, name: str) -> None:
        self._kind, self._name = resolve_name(f"{__package__}.{ENVIRONMENTS[kind]}"), name
        self._examined: tuple[TaskSpec, float] | None = None
        self._hosts: list[Host] = []
        self._idle: list[Host] = []
        weakref.finalize(self, _close, self._hosts)

    def __call__(
        self, settings: OutsideSettings, envs: int, device: torch.device, seed: int, first_slot: int
    ) -> HostedTask:
        make = partial(self._kind, self._name, settings.options)
        local = self._borrow(LocalHost, make)
        assert isinstance(local, LocalHost)
        try:
            self._examined = self._examined or _examine(local.environments[0], settings.horizon, seed % 2**31)
        except (TypeError, ValueError) as error:
            if isinstance(error, UsageError) or not settings.options:
                raise
            raise UsageError(f"{self._name} fails with task.options={settings.options}: {error}") from error
        spec, seconds = self._examined
        count = min(envs, loky.cpu_count(), int(envs * seconds / WORTH_A_WORKER))
        hosts = [local, *(self._borrow(WorkerHost, make) for _ in range(count - 1))]
        task = HostedTask(spec, hosts, envs, device, seed, first_slot)
        weakref.finalize(task, self._take_back, hosts)
        return task

    def _borrow(self, kind: type[Host], make: partial[Environment]) -> Host:
        for host in self._idle:
            if isinstance(host, kind):
                self._idle.remove(host)
                return host
        self._hosts.append(kind(make))
        return self._hosts[-1]

    def _take_back(self, hosts: list[Host]) -> None:
        self._idle += hosts
