"""Flags for the whole process: as a variable, or as an edit where the program sets that variable itself."""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Iterator, Sequence

from crashkit import Phase
from crashkit.abilities.remedies import Case, Change
from crashkit.analysis.workarounds.python_file import Edit, PythonFile, applied, literal_of
from crashkit.analysis.workarounds.python_program import PythonProgram
from crashkit.lab import Experiment
from crashkit_jax import accelerators, experiments

DISABLE = "xla_disable_hlo_passes"
BEFORE_XLA = (Phase.TRACE, Phase.LOWER)

_USUAL_SUSPECTS = ("algsimp", "dot-library-rewriter", "fusion")
"""For a failure that the module alone does not show, and that `blame` can therefore say nothing about."""
_FOR_ALL = {
    "--xla_backend_optimization_level=0": "LLVM no longer optimises, so all compiled code runs much slower."
}
_FLAGS = {
    "cpu": {
        "--xla_cpu_experimental_ynn_fusion_type=": "Products and sums no longer use YNNPACK, and may run slower.",
        "--xla_cpu_use_fusion_emitters=false": "Fusions are compiled by the older emitters, and may run slower.",
        "--xla_cpu_use_thunk_runtime=false": "It selects the older runtime, which later releases lack.",
        "--xla_cpu_multi_thread_eigen=false": "Each product and convolution runs on one thread.",
        **_FOR_ALL,
    },
    "gpu": {
        "--xla_gpu_enable_triton_gemm=false": "Products go to the vendor's library unfused, and may run slower.",
        "--xla_gpu_enable_command_buffer=": "Kernels are launched one by one, which slows short steps.",
        "--xla_gpu_enable_latency_hiding_scheduler=false": "Communication overlaps less with computation.",
        "--xla_gpu_autotune_level=0": "Kernels are not tuned, and may run much slower.",
        **_FOR_ALL,
    },
    "tpu": {
        "--xla_tpu_enable_latency_hiding_scheduler=false": "Communication overlaps less with computation.",
        "--xla_tpu_enable_async_collective_fusion=false": "Collectives overlap less with computation.",
    },
}
_MORE_VMEM = {
    f"--xla_tpu_scoped_vmem_limit_kib={mebibytes << 10}": "Less VMEM is left for prefetching between kernels."
    for mebibytes in (32, 64, 96)
}


def suspects(case: Case) -> Sequence[str]:
    if case.bundle.crash.phase in BEFORE_XLA:
        return ()
    return case.suspects() or (() if case.lab else _USUAL_SUSPECTS)


def disabling(case: Case, name: str) -> str:
    """The list of passes, with those that the program ran without already."""
    flags = case.bundle.crash.environment.variables.get("XLA_FLAGS", "")
    earlier = (
        each for listed in re.findall(rf"--{DISABLE}=['\"]?([^\s'\"]+)", flags) for each in listed.split(",")
    )
    return ",".join(dict.fromkeys((*earlier, name)))


def without_pass(case: Case) -> list[Change] | str:
    if not (names := suspects(case)):
        is_early = case.bundle.crash.phase in BEFORE_XLA
        return (
            "the failure comes before XLA's passes"
            if is_early
            else "disabling no single pass cures the module"
        )
    return [
        _setting(
            case,
            f"--{DISABLE}={disabling(case, name)}",
            f"Disable the pass {name}",
            f"Nothing in the process gets {name}, so compiled code may run slower.",
            experiments.compiling(without=[name]),
        )
        for name in names
    ]


def others(case: Case) -> list[Change]:
    crash = case.bundle.crash
    platform = accelerators.compiled_for(crash.environment)
    flags = _FLAGS.get(platform, _FLAGS["gpu"])
    if platform == "tpu" and "vmem" in crash.message.lower():
        flags = {**_MORE_VMEM, **flags}
    ran_with = " ".join(crash.environment.variables.values()).split()
    changes = [
        _setting(case, flag, f"Set {flag}", cost, experiments.compiling(flags=[flag]))
        for flag, cost in flags.items()
        if flag not in ran_with and crash.phase not in BEFORE_XLA
    ]
    return [*_other_partitioner(case), *changes]


def without_jit(case: Case) -> list[Change]:
    cost = "Every operation is compiled and run alone, which is often ten to a hundred times slower."
    return [Change(summary="Run without jit", cost=cost, variables={"JAX_DISABLE_JIT": "1"})]


def _other_partitioner(case: Case) -> Iterator[Change]:
    module = case.bundle.ir()
    text = module.read_bytes() if module else b""
    if re.search(rb"num_partitions = (?!1\b)", text):
        has_shardy = b"sdy." in text
        yield Change(
            summary=f"Partition with {'GSPMD' if has_shardy else 'Shardy'}",
            cost="Arrays without a stated sharding may be laid out differently.",
            variables={"JAX_USE_SHARDY_PARTITIONER": str(int(not has_shardy))},
        )


def _setting(case: Case, flag: str, summary: str, cost: str, screen: Experiment) -> Change:
    crash = case.bundle.crash
    variable = accelerators.variable_for(flag, accelerators.compiled_for(crash.environment))
    at_failure = crash.environment.variables.get(variable, "")
    at_start = crash.program.variables.get(variable, "") if crash.program else at_failure
    setters = list(_setters(PythonProgram(case.sources), variable))
    name = flag.partition("=")[0]
    is_kept = all(_keeps_value(file, statement, variable) for file, statement in setters)
    if is_kept and (not setters or at_failure.count(name) <= at_start.count(name)):
        # A default that the program gives the variable would be lost once the user sets it.
        is_default = not at_start and any("setdefault" in file.source(each) for file, each in setters)
        value = _merged(at_failure if is_default else at_start, flag)
        return Change(summary=summary, cost=cost, variables={variable: value}, screen=screen)
    edits = [edit for file, statement in setters for edit in _appending(file, statement, variable, flag)]
    summary = f"{summary}, where the program sets {variable}"
    return Change(summary=summary, cost=cost, files=applied(edits), screen=screen)


def _merged(value: str, flag: str) -> str:
    others = re.sub(rf"(?<!\S){re.escape(flag.partition('=')[0])}(=\S*)?(?!\S)\s*", "", value)
    return f"{others.strip()} {flag}".strip()


def _setters(program: PythonProgram, variable: str) -> Iterator[tuple[PythonFile, ast.stmt]]:
    for file in program.files.values():
        for statement in ast.walk(file.tree) if variable in file.text else ():
            written: list[ast.expr] = []
            if isinstance(statement, ast.Assign | ast.AugAssign):
                targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                written = [each for each in targets if re.search(r"\benviron\b", file.source(each))]
            elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
                is_writer = re.search(
                    r"environ\.(update|setdefault)$|\bputenv$", file.source(statement.value.func)
                )
                written = [statement.value] if is_writer else []
            if isinstance(statement, ast.stmt) and any(variable in file.source(each) for each in written):
                yield file, statement


def _keeps_value(file: PythonFile, statement: ast.stmt, variable: str) -> bool:
    text = file.source(statement)
    return isinstance(statement, ast.AugAssign) or "setdefault" in text or text.count(variable) > 1


def _appending(file: PythonFile, statement: ast.stmt, variable: str, flag: str) -> list[Edit]:
    value = statement.value if isinstance(statement, ast.Assign) else None
    if value is not None and isinstance(old := literal_of(value), str):
        quote = file.source(value)[0]
        if file.source(value) == f"{quote}{old}{quote}" and shlex.quote(flag) == flag:
            return file.replace(value, f"{quote}{_merged(old, flag)}{quote}")
    environ, imports = file.spell("os.environ", statement)
    if own := re.match(r"[\w.]*\benviron\b", file.source(statement)):
        environ, imports = own[0], []
    is_putenv = "putenv" in file.source(statement)
    if is_putenv and isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return file.surround(statement.value.args[-1], "(", f') + " {flag}"')
    return [*imports, *file.add_after(statement, f'{environ}["{variable}"] += " {flag}"')]
