"""Gives the module beside this script to XLA. It needs JAX alone: python reproduce.py"""

import json
import os
import re
from pathlib import Path

HERE = Path(__file__).parent
JOB = json.loads((HERE / "reproduce.json").read_text())
os.environ.update(JOB["variables"])

import numpy as np  # noqa: E402
from jax._src import compiler  # noqa: E402
from jax._src.interpreters import mlir  # noqa: E402
from jax._src.lib import lapack, xla_client  # noqa: E402

import jax  # noqa: E402

jax.config.update("jax_enable_x64", True)
if JOB["topology"]:  # The accelerator's compiler, without the accelerator.
    from jax.experimental.topologies import get_topology_desc

    layout = dict(JOB["topology"])
    chip, shape = layout.pop("chip"), layout.pop("shape")
    if JOB["platform"] == "tpu":
        found = get_topology_desc(f"{chip}:{shape}", "tpu", **layout).devices
    else:
        config = (HERE / JOB["description"]).read_text()
        found = get_topology_desc(chip, JOB["platform"], target_config=config, topology=shape).devices
else:
    found = jax.devices(JOB["platform"])
devices = [each for number in JOB["devices"] for each in found if each.id == number]
module = (HERE / JOB["module"]).read_text()
if "lapack_" in module or "blas_" in module:
    lapack._lapack.initialize()
is_shardy = "xla.sdy." in module
if JOB["module"].endswith(".hlo"):
    parse = getattr(xla_client._xla, "hlo_module_from_text", None) or xla_client.hlo.hlo_module_from_text
    computation = xla_client.XlaComputation(parse(module).as_serialized_hlo_module_proto())
    module = xla_client._xla.mlir.xla_computation_to_mlir_module(computation)

if JOB["options"]:  # Those of the program, less any path of its machine.
    options = xla_client.CompileOptions.ParseFromString((HERE / JOB["options"]).read_bytes())
    is_path = re.compile(r"dump|_dir$|_to$|_from$|_path$|_file").search
    options.env_option_overrides = [each for each in options.env_option_overrides if not is_path(each[0])]
    recorded, usual = options.executable_build_options, xla_client.CompileOptions()
    for name in filter(is_path, dir(recorded.debug_options)):
        setattr(recorded.debug_options, name, getattr(usual.executable_build_options.debug_options, name))
else:
    grid = np.array(JOB["devices"]).reshape(JOB["replicas"], -1)
    options = compiler.get_compile_options(*grid.shape, device_assignment=grid)
    options.executable_build_options.use_spmd_partitioning = grid.shape[1] > 1
    if hasattr(options.executable_build_options, "use_shardy_partitioner"):
        options.executable_build_options.use_shardy_partitioner = is_shardy

if getattr(jax._src.lib, "cuda_path", None):
    options.executable_build_options.debug_options.xla_gpu_cuda_data_dir = jax._src.lib.cuda_path

client = devices[0].client
build = client.compile if JOB["topology"] else getattr(client, "compile_and_load", client.compile)
if JOB["topology"] and "computation: object" in build.__doc__:
    module = mlir.ir.Module.parse(module, mlir.make_ir_context())
where = [xla_client.DeviceList(tuple(devices))] if "executable_devices" in build.__doc__ else []
executable = build(module, *where, options)

if JOB["execute"]:  # On mock inputs.
    with mlir.make_ir_context():
        dtypes = {str(make()): dtype for dtype, make in mlir._dtype_to_ir_type.items() if dtype.kind != "V"}
        dtypes["bf16"] = np.dtype(jax.numpy.bfloat16)
        parsed = mlir.ir.Module.parse(module)
        types = [
            mlir.ir.RankedTensorType(each)
            for each in mlir.ir.SymbolTable(parsed.operation)["main"].type.inputs
        ]
        arrays = [np.ones(each.shape, dtypes[str(each.element_type)]) for each in types]
    random = np.random.default_rng(0)
    arrays = [
        random.uniform(0.5, 1.5, a.shape).astype(a.dtype) if a.dtype.kind in "fc" else a for a in arrays
    ]
    places = [devices[0]] * len(arrays)
    if len(devices) > 1 and arrays:
        places = [
            jax._src.sharding_impls.GSPMDSharding(devices, s) for s in executable.get_parameter_shardings()
        ]
    results = executable.execute_sharded(list(map(jax.device_put, arrays, places)))
    jax.block_until_ready(results.disassemble_into_single_device_arrays())
