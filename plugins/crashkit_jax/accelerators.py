"""Which accelerators this machine has, found without starting a back end, and the variables for doing without."""

from __future__ import annotations

import re
from pathlib import Path

from crashkit.crash import Environment

_GOOGLE = "0x1ae0"
_WITHOUT_TPU = {
    # Without these three, libtpu asks a cloud metadata server what it runs on.
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": "0",  # Of that one host, whatever a pod has set.
    # Its lock file lets one process at a time have the chips, and it takes that even where there are none.
    "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
    "TPU_LOG_DIR": "disabled",
}
_DEVICES = {"cuda": ("/dev/nvidiactl", "/dev/dxg"), "rocm": ("/dev/kfd",), "tpu": ("/dev/accel0",)}
_LIBTPU_FLAG = re.compile(r"-*(xla_(tpu|jf|sc|mosaic|msa|[a-z]f_vmem|enable_async)_|megascale_)")


def platform_of(environment: Environment) -> str:
    """Of the devices that the program had. The probe's description of them begins with the platform."""
    if environment.target:
        return "cpu" if environment.target.compile_only else environment.target.platform
    return (environment.devices or "cpu").partition(":")[0]


def compiled_for(environment: Environment) -> str:
    """The platform whose compiler failed, whether or not the program had its devices."""
    return environment.target.platform if environment.target else platform_of(environment)


def is_present(platform: str) -> bool:
    if platform == "cpu" or any(Path(each).exists() for each in _DEVICES.get(platform, ())):
        return True
    vendors = Path("/sys/bus/pci/drivers/vfio-pci").glob("*/vendor") if platform == "tpu" else ()
    return any(each.read_text().strip() == _GOOGLE for each in vendors)


def variables_for(platform: str) -> dict[str, str]:
    """For a run that uses the platform's devices if they are here, and no others."""
    if platform == "tpu" and is_present("tpu"):
        return {}
    platforms = f"{platform},cpu" if platform != "cpu" and is_present(platform) else "cpu"
    return {**_WITHOUT_TPU, "JAX_PLATFORMS": platforms}


def variable_for(flag: str, platform: str) -> str:
    """Where a user sets a flag. Each variable ends the process on a flag of the other's."""
    return "LIBTPU_INIT_ARGS" if platform == "tpu" and _LIBTPU_FLAG.match(flag) else "XLA_FLAGS"
