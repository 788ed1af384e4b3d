"""Which accelerators this machine has, found without starting a back end."""

from __future__ import annotations

from pathlib import Path

from crashkit.crash import Environment

_GOOGLE = "0x1ae0"
_NO_METADATA_QUERY = {
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
}


def platform_of(environment: Environment) -> str:
    """The probe's description of the devices begins with the platform."""
    return (environment.devices or "cpu").partition(":")[0]


def is_present(platform: str) -> bool:
    if platform == "tpu":
        vendors = Path("/sys/bus/pci/drivers/vfio-pci").glob("*/vendor")
        return Path("/dev/accel0").exists() or any(each.read_text().strip() == _GOOGLE for each in vendors)
    devices = {"cuda": "/dev/nvidiactl", "rocm": "/dev/kfd"}
    return platform == "cpu" or (platform in devices and Path(devices[platform]).exists())


def variables_for(platform: str) -> dict[str, str]:
    """Without a TPU and without these, libtpu asks a cloud metadata server what it runs on."""
    if platform == "tpu" and is_present("tpu"):
        return {}
    platforms = f"{platform},cpu" if platform != "cpu" and is_present(platform) else "cpu"
    return {**_NO_METADATA_QUERY, "JAX_PLATFORMS": platforms}
