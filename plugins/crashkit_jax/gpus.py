"""Descriptions of NVIDIA GPUs for XLA, one for each compute capability, from NVIDIA's published figures."""

from __future__ import annotations

from pathlib import Path
from string import Template
from typing import NamedTuple

from crashkit import Bundle
from crashkit_jax.target import GPU_DESCRIPTION

_TEMPLATE = Path(__file__).with_name("gpu.pbtxt.in")
_MAX_SIZE = 1 << 15


class Gpu(NamedTuple):
    """A core is a streaming multiprocessor."""

    name: str
    cores: int
    fpus_per_core: int
    threads_per_core: int
    shared_kib_per_core: int
    shared_kib_per_block: int
    clock_ghz: float
    bandwidth_gb: int
    l2_mib: int
    memory_gib: int


GPUS = {
    "sm_70": Gpu("V100", 80, 64, 2048, 96, 96, 1.53, 900, 6, 32),
    "sm_75": Gpu("T4", 40, 64, 1024, 64, 64, 1.59, 320, 4, 16),
    "sm_80": Gpu("A100", 108, 64, 2048, 164, 163, 1.41, 2039, 40, 80),
    "sm_86": Gpu("A10", 72, 128, 1536, 100, 99, 1.695, 600, 6, 24),
    "sm_89": Gpu("L4", 58, 128, 1536, 100, 99, 2.04, 300, 48, 24),
    "sm_90": Gpu("H100", 132, 128, 2048, 228, 227, 1.98, 3350, 50, 80),
    "sm_100": Gpu("B200", 148, 128, 2048, 228, 227, 1.965, 8000, 126, 180),
    "sm_120": Gpu("RTX5090", 170, 128, 1536, 100, 99, 2.41, 1792, 96, 32),
}


def description_of(chip: str) -> str:
    gpu = GPUS[chip]
    return Template(_TEMPLATE.read_text()).substitute(
        gpu._asdict(),
        major=chip[3:-1],
        minor=chip[-1],
        shared_per_core=gpu.shared_kib_per_core << 10,
        shared_per_block=gpu.shared_kib_per_block << 10,
        bandwidth=gpu.bandwidth_gb * 10**9,
        l2=gpu.l2_mib << 20,
        memory=gpu.memory_gib << 30,
    )


def description_in(bundle: Bundle, chip: str) -> str | None:
    """The GPU's own if the bundle has it, and else that of another with its compute capability."""
    if path := bundle.ir(GPU_DESCRIPTION.role):
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MAX_SIZE)
    return description_of(chip) if chip in GPUS else None
