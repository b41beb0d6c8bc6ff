import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from marlrobust_bench.catalog import TASKS

SCRIPT = Path(__file__).with_name("compare_kernels.py")


def test_kernels_agree_under_the_cuda_simulator():
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONWARNINGS": "ignore::RuntimeWarning"}
    result = subprocess.run([sys.executable, SCRIPT], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == list(TASKS.entries)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("task", TASKS.entries)
def test_kernels_agree_on_a_gpu(task):
    runpy.run_path(str(SCRIPT))["compare"](task, "cuda")
