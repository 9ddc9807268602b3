from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from gpu_checks import CHECKS

DEVICES = [
    pytest.param(name, marks=pytest.mark.skipif(not present, reason=f"needs a {name} device"))
    for name, present in [
        ("cpu", True),  # keeps the checks themselves working
        ("cuda", torch.cuda.is_available()),
        ("mps", torch.backends.mps.is_available()),
    ]
]


@pytest.mark.filterwarnings("error:Training goes on without a CUDA graph")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("check", CHECKS)
def test_from_a_worker_thread_as_in_napari(check, device):
    with ThreadPoolExecutor(1) as worker:
        worker.submit(check, device).result()
