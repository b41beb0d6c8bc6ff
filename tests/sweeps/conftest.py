import pytest

from marlrobust_bench import sweep

DEFENSE = '''
import os, signal
from pathlib import Path
from marlrobust_bench import Defense

class Mine(Defense):
    """Notes where it runs. Where a file named fuse lies beside it, one process kills itself."""

    def train(self, context):
        context.train(context.team, context.steps_left // 2)
        with Path(__file__).with_name("nodes").open("a") as nodes:
            print(os.environ.get("NODE"), file=nodes)
        try:
            Path(__file__).with_name("fuse").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        except FileNotFoundError:
            context.train(context.team, context.steps_left)
'''
SWEEP = """
budget = "smoke"
defenses = ["none", "mine.py"]
attacks = ["none", "heuristic"]
seeds = [0, 1, 2]
set = { team.steps = 1920, score.episodes = 8 }
"""


def write_sweep(folder):
    (folder / "mine.py").write_text(DEFENSE)
    (folder / "sweep.toml").write_text(SWEEP)
    return folder / "sweep.toml"


@pytest.fixture
def sweep_file(tmp_path):
    return write_sweep(tmp_path)


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """That sweep's records, made in one process."""
    folder = tmp_path_factory.mktemp("reference")
    return sweep(write_sweep(folder), out=folder, workers=1, device="cpu").records
