"""Plays every task through the CPU kernels and the CUDA kernels. As a script, it uses Numba's CUDA simulator."""

from contextlib import nullcontext
from unittest import mock

import torch
from support import SAMPLE_TASKS, random_legal

from marlrobust_bench import make_task
from marlrobust_bench.compute import kernels
from marlrobust_bench.compute.random import RandomStream

ENVS = 3
MOST_STEPS = 85


def compare(name, device, binding=nullcontext):
    on_cpu, cpu_random = make_task(name, ENVS, "cpu", seed=1), RandomStream(2, ENVS, torch.device("cpu"))
    with binding():
        on_cuda, cuda_random = make_task(name, ENVS, device, seed=1), RandomStream(2, ENVS, torch.device(device))
        numbers = cuda_random.uniform(50).cpu()
    assert torch.equal(numbers, cpu_random.uniform(50))
    for _ in range(min(on_cpu.spec.horizon + 3, MOST_STEPS)):
        actions = random_legal(on_cpu.now)
        torch.testing.assert_close(on_cuda.step(actions)._asdict(), on_cpu.step(actions)._asdict(), check_device=False)


if __name__ == "__main__":
    torch.manual_seed(0)
    with mock.patch.multiple(kernels, _device_array=torch.Tensor.numpy, _torch_stream=int, THREADS_PER_BLOCK=2):
        for task in SAMPLE_TASKS:
            compare(task, "cpu", lambda: mock.patch.object(kernels, "bind_cpu", kernels.bind_cuda))
            print(task)
    assert kernels.cuda_kernel.cache_info().currsize > 1
