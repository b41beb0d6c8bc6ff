"""Files that are either whole or absent. Weights are safetensors with a JSON description, never pickles."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save, save_file
from torch import Tensor

from marlrobust_bench.atomic import drafting
from marlrobust_bench.errors import UsageError

WEIGHTS_FORMAT = 1
_DESCRIPTION = "mrbench"


def save_tensors(path: Path, tensors: Mapping[str, Tensor], description: Mapping[str, Any]) -> None:
    on_cpu = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    with drafting(path) as draft:  # not as bytes, which would hold a replay buffer twice more
        save_file(on_cpu, draft, {_DESCRIPTION: json.dumps({"format": WEIGHTS_FORMAT, **description})})


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            description = json.loads((file.metadata() or {})[_DESCRIPTION])
    except FileNotFoundError:
        raise UsageError(f"{path} does not exist") from None
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise UsageError(
            f"{path} is damaged or is not mrbench weights ({error}); remove it to train it again"
        ) from None
    if description["format"] > WEIGHTS_FORMAT:
        raise UsageError(f"{path} has weights format {description['format']}, from a newer mrbench; upgrade to read it")
    return tensors, description


def weights_digest(tensors: Mapping[str, Tensor]) -> str:
    """SHA-256 of the tensors alone, so that equal weights have equal hashes whenever they were trained."""
    return hashlib.sha256(
        save({name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()})
    ).hexdigest()
