import os
import pickle
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numba
import pytest
import torch
from numba import cuda
from support import SAMPLE_TASKS, random_legal

from marlrobust_bench import make_task
from marlrobust_bench.catalog import TASKS
from marlrobust_bench.compute import kernels
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.compute.records import map_tensors

SCRIPT = Path(__file__).with_name("compare_kernels.py")


def test_threads_change_nothing():
    alone, shared = (make_task("battle-2s3z", 512) for _ in range(2))
    for _ in range(60):
        actions = random_legal(alone.now)
        expected = alone.step(actions)
        torch.set_num_threads(2)
        try:
            step = shared.step(actions)
        finally:
            torch.set_num_threads(1)
        assert all(map(torch.equal, step, expected, strict=True))


def test_each_tasks_rule_pickles_by_a_name_of_its_own(monkeypatch):
    """Or Numba's disk cache would miss, and a second run would compile its simulator again."""
    rules = set()
    monkeypatch.setattr(kernels, "bind_cpu", lambda rule, envs, arguments: rules.add(rule) or int)
    for name in TASKS.entries:
        make_task(name)
    assert len(rules) == 7
    assert {pickle.loads(pickle.dumps(rule)) for rule in rules} == rules


def test_kernels_agree_under_the_cuda_simulator():
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONWARNINGS": "ignore::RuntimeWarning"}
    environment["PYTHONPATH"] = str(SCRIPT.parents[1])
    result = subprocess.run([sys.executable, SCRIPT], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == SAMPLE_TASKS


@pytest.mark.gpu
@pytest.mark.parametrize("task", TASKS.entries)
def test_kernels_agree_on_a_gpu(task):
    runpy.run_path(str(SCRIPT))["compare"](task, "cuda")


@pytest.mark.skipif(find_spec("numba_cuda") is None, reason="needs the cuda12 or cuda13 extra, but no GPU")
def test_every_kernel_compiles_for_an_h100(monkeypatch):
    bound = {}
    monkeypatch.setattr(kernels, "bind_cpu", lambda rule, envs, arguments: bound.update({rule: arguments}) or int)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0)))
    for name in TASKS.entries:
        make_task(name)
    RandomStream(0, 1, torch.device("cpu")).uniform()
    assert len(bound) > 2
    for rule, arguments in bound.items():
        signature = (numba.int64, numba.typeof(map_tensors(torch.Tensor.numpy, arguments)))
        assert ".entry" in cuda.compile_ptx(kernels.cuda_kernel(rule).py_func, signature, cc=(9, 0), abi="numba")[0]
