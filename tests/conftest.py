import pytest
import torch
from hypothesis import settings

import marlrobust_bench

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def smoke_run(tmp_path_factory):
    """The folder and records of DMAC under every attack. Tests that change the folder copy it first."""
    folder = tmp_path_factory.mktemp("smoke")
    return folder, marlrobust_bench.run("dmac", "all", budget="smoke", device="cpu", out=folder)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
