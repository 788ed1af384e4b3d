"""Runs the module beside this script with one of XLA's passes and without it. It needs JAX alone."""

import json
import os
import re
from pathlib import Path

HERE = Path(__file__).parent
JOB = json.loads((HERE / "reproduce.json").read_text())
os.environ.update(JOB["variables"])

import ml_dtypes  # noqa: E402
import numpy as np  # noqa: E402
from jax._src.lib import lapack, xla_client  # noqa: E402

import jax  # noqa: E402


class MiscompileError(Exception):
    pass


jax.config.update("jax_enable_x64", True)
device = jax.devices(JOB["platform"])[0]
module = (HERE / JOB["module"]).read_text(encoding="utf-8")
if "lapack_" in module or "blas_" in module:
    lapack._lapack.initialize()

# The recorded arrays are named by position and type. A reduced module takes fewer of them, or a corner of each.
stored = dict(np.load(HERE / "inputs.npz")) if (HERE / "inputs.npz").exists() else {}
types = {
    name: np.dtype(getattr(ml_dtypes, name.partition("_")[2], name.partition("_")[2])) for name in stored
}
recorded = [array.view(types[name]) for name, array in stored.items()]
build = getattr(device.client, "compile_and_load", device.client.compile)
where = [xla_client.DeviceList((device,))] if "executable_devices" in build.__doc__ else []
main = module[module.index("@main(") :].partition("->")[0]
inputs = []
for sizes, element in re.findall(r"tensor<((?:\d+x)*)(complex<\w+>|\w+)>", main):
    shape = tuple(map(int, sizes.split("x")[:-1]))
    name = {"i1": "bool", "complex<f32>": "complex64", "complex<f64>": "complex128"}.get(element, element)
    name = re.sub(r"^(u?)i(?=\d)", r"\1int", re.sub(r"^(b?)f", r"\1float", name)).replace("E", "_e").lower()
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    alike = [index for index, each in enumerate(recorded) if (each.dtype, each.ndim) == (dtype, len(shape))]
    alike.sort(key=lambda index: recorded[index].shape != shape)
    source = recorded.pop(alike[0]) if alike else np.asarray(np.random.default_rng(0).uniform(1, 8, shape))
    inputs.append(np.resize(source[tuple(map(slice, shape))], shape).astype(dtype))

results = []
for disabled in ("", JOB["pass"] or "algsimp,fusion"):
    options = xla_client.CompileOptions()
    if disabled:
        options.executable_build_options.debug_options.xla_disable_hlo_passes = disabled
    outputs = build(module, *where, options).execute_sharded(
        [jax.device_put(each.copy(), device) for each in inputs]
    )
    results.append([np.asarray(each[0]) for each in outputs.disassemble_into_single_device_arrays()])

for got, expected in zip(*results):
    differs = got != expected
    if jax.numpy.issubdtype(got.dtype, np.inexact):
        tolerance = 16 * float(ml_dtypes.finfo(got.dtype).eps)
        differs = ~np.isclose(got.astype(complex), expected.astype(complex), tolerance, 0, equal_nan=True)
    if differs.any():
        raise MiscompileError(
            f"Wrong result from {JOB['operation']}\n{differs.sum()} of {differs.size} elements differ\n"
            f"as usual: {got[differs][:8]}\nwithout {disabled}: {expected[differs][:8]}"
        )
