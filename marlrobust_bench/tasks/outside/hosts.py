"""Where outside environments live: in this process, or in a worker. Both take a batch of calls at a time."""

import multiprocessing
import signal
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from loky.backend import get_context

from marlrobust_bench.errors import BenchError
from marlrobust_bench.tasks.outside.environment import Environment

CLOSING_SECONDS = 10


class Call(NamedTuple):
    place: int
    """Which of the host's environments. It is made on first use."""
    method: str
    argument: Any


class LocalHost:
    """The work is done in `receive`, so that workers which were sent theirs are busy meanwhile."""

    def __init__(self, make: Callable[[], Environment]) -> None:
        self.environments: dict[int, Environment] = defaultdict(make)

    def send(self, calls: Sequence[Call]) -> None:
        self._calls = calls

    def receive(self) -> list[Any]:
        return [getattr(self.environments[place], method)(argument) for place, method, argument in self._calls]

    def close(self) -> None:
        while self.environments:
            self.environments.popitem()[1].close()


def _serve(pipe: Any, make: Callable[[], Environment]) -> None:
    """Until the other end closes, which it also does when its process is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    multiprocessing.current_process().daemon = False  # or an environment could start no process of its own
    with closing(LocalHost(make)) as host, suppress(EOFError, ConnectionError):
        while True:
            host.send(pipe.recv())
            answer: Any
            try:
                answer = host.receive()
            except Exception as error:
                own = isinstance(error, BenchError)
                answer = error if own else RuntimeError(f"in the environment's worker:\n{traceback.format_exc()}")
            pipe.send(answer)


class WorkerHost:
    def __init__(self, make: Callable[[], Environment]) -> None:
        context = get_context()
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, make), daemon=True, env={"OMP_NUM_THREADS": "1"})
        self._process.start()
        theirs.close()
        self._owed = False

    def send(self, calls: Sequence[Call]) -> None:
        with suppress(EOFError, ConnectionError):  # `receive` reports it
            if self._owed:  # an error elsewhere left the last answer unread
                self._pipe.recv()
            self._pipe.send(calls)
        self._owed = True

    def receive(self) -> list[Any]:
        try:
            answer, self._owed = self._pipe.recv(), False
        except EOFError, ConnectionError:
            raise BenchError("an environment's worker process died; run again to resume") from None
        if isinstance(answer, Exception):
            raise answer
        return list(answer)

    def close(self) -> None:
        self._pipe.close()
        self._process.join(CLOSING_SECONDS)
        self._process.terminate()


Host = LocalHost | WorkerHost


def call_all(hosts: Sequence[Host], method: str, arguments: dict[int, Any]) -> dict[int, Any]:
    """Call a method on some environments, given by number. They are dealt out to the hosts in turn."""
    shares = {host: [env for env in arguments if env % len(hosts) == turn] for turn, host in enumerate(hosts)}
    busy = {host: envs for host, envs in shares.items() if envs}
    for host, envs in busy.items():
        host.send([Call(env // len(hosts), method, arguments[env]) for env in envs])
    return {env: answer for host, envs in busy.items() for env, answer in zip(envs, host.receive(), strict=True)}
