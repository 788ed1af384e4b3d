"""Compiles a StableHLO module for the CPU, and prints the CPU seconds that the compilation took."""

import sys
import time
from pathlib import Path

from jax._src.lib import xla_client

import jax

device = jax.devices("cpu")[0]
text = Path(sys.argv[1]).read_bytes()
started = time.process_time()
device.client.compile_and_load(text, xla_client.DeviceList((device,)), xla_client.CompileOptions())
print(time.process_time() - started)
