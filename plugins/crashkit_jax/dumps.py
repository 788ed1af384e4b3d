"""Reads a folder that `--xla_dump_to` wrote. A module that failed has its first stage and lacks the later ones."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from crashkit import CrashkitError
from crashkit.crash import IRFile
from crashkit.dump_reader import Dump, DumpedModule
from crashkit_jax.dumped_targets import with_accelerator
from crashkit_jax.target import FILE, GPU_DESCRIPTION, MAX_DEVICES, Target

MAX_MODULE_SIZE = 512 << 20
MAX_SUSPECTS = 4

_NAME = re.compile(r"(?P<module>(?:[\w-]+\.)?module_(?P<id>\d+))\.(?P<rest>.+)")
_FIRST_STAGE = re.compile(r"(?:(?P<unit>.+?)(?:\.cl_\d+)?\.)?before_optimizations\.(?P<form>txt|hlo\.pb)")
_GENERATED_CODE = re.compile(r"ir-with-opt|\.ptx$|\.o$|obj-file|thunk_sequence|\.hsaco$")
_ACCELERATED = re.compile(r"tpu_comp_env|target_arguments|gpu_target_config|gpu_after_opt")
_LAST_STAGE = re.compile(r"after_codegen|thunk_sequence|thunk_metadata")
"""An accelerator's compiler fails after its optimisations too, and some kernels have their code by then."""
_SHARED_FILES = ("tpu_comp_env.txt", "flagfile", "target_arguments.txt", "gpu_target_config.pbtxt")
_OPTION = re.compile(r'^(xla_\w+): "?([\w,-]+)"?$', re.MULTILINE)
_PROPAGATION = re.compile(r"allow_spmd_sharding_propagation_to_(output|parameters)=\{([a-z,]+)\}")
_NOT_FLAGS = re.compile(r"xla_(dump|detailed_logging|enable_dumping)")
_WHY_ABSENT = (
    "XLA dumps a module only once it is HLO, so a crash while tracing, lowering or converting leaves nothing, "
    "and neither does a cached compilation; one while running leaves every stage. "
    "To get the module, run `crashkit capture PROGRAM`."
)


@dataclass
class _Module:
    number: int
    unit: str = ""
    first_stage: dict[str, Path] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)

    def has(self, pattern: str | re.Pattern[str]) -> bool:
        return any(re.search(pattern, each.name.replace(self.unit, "", 1)) for each in self.files)

    @property
    def is_unfinished(self) -> bool:
        return not self.has(_LAST_STAGE if self.has(_ACCELERATED) else "after_optimizations")


def read(folder: Path) -> Dump | None:
    modules = _modules(folder)
    if not modules:
        return None
    # The GPU's autotuner compiles parts of a module under names of their own, and gives some up.
    modules.sort(key=lambda each: (not each.unit.startswith(("jit", "pjit", "pmap")), -each.number))
    unfinished = [each for each in modules if each.is_unfinished]
    suspects = [_suspect(each, is_unfinished=True) for each in unfinished[:MAX_SUSPECTS]]
    # A module that needs no kernel has no generated code either, so here only a replay can tell.
    if modules[0] not in unfinished and not modules[0].has(_GENERATED_CODE):
        is_first = not unfinished or not unfinished[0].unit.startswith(("jit", "pjit", "pmap"))
        suspects.insert(0 if is_first else len(suspects), _suspect(modules[0], is_unfinished=False))
    return Dump(suspects=tuple(suspects), modules=len(modules), why_absent=_WHY_ABSENT)


def _modules(folder: Path) -> list[_Module]:
    """Several runs or processes may have dumped into one folder, each counting from zero."""
    modules: list[_Module] = []
    for parent, _, names in os.walk(folder):
        by_number: dict[str, list[tuple[re.Match[str], Path]]] = {}
        for name in sorted(names):
            path = Path(parent, name)
            if (found := _NAME.fullmatch(name)) and path.is_file() and not path.is_symlink():
                by_number.setdefault(found["module"], []).append((found, path))
        for files in by_number.values():
            by_unit: dict[str, _Module] = {}
            for found, path in files:
                if stage := _FIRST_STAGE.fullmatch(found["rest"]):
                    unit = stage["unit"] or ""
                    by_unit.setdefault(unit, _Module(int(found["id"]), unit)).first_stage[stage["form"]] = (
                        path
                    )
            for unit, module in by_unit.items():
                module.files = [
                    path for found, path in files if not unit or found["rest"].startswith(f"{unit}.")
                ]
            modules += by_unit.values()
    return modules


def _suspect(module: _Module, *, is_unfinished: bool) -> DumpedModule:
    beside = (module.files[0].with_name(name) for name in _SHARED_FILES)
    files = (*module.files, *(each for each in beside if each.is_file() and not each.is_symlink()))
    first = next(iter(module.first_stage.values()))
    inputs = first.with_name(first.name.rpartition(".before_optimizations")[0])  # What libtpu was given.
    folders = (inputs,) if inputs.is_dir() and not inputs.is_symlink() else ()
    readable = (
        *files,
        *(each for each in inputs.glob("*") if folders and each.is_file() and not each.is_symlink()),
    )

    def read_text(ending: str) -> str:
        found = next((each for each in readable if each.name.endswith(ending)), None)
        return _contents(found).decode(errors="replace") if found else ""

    text = _contents(module.first_stage["txt"]) if "txt" in module.first_stage else b""
    elided = text.count(b"constant({...})")
    proto = _contents(module.first_stage["hlo.pb"]) if "hlo.pb" in module.first_stage else b""
    notes = []
    if proto and (elided or not text):
        ir = {IRFile("input.hlo.pb", "hlo-proto", "input"): _first_field(proto)}
    else:
        ir = {IRFile("input.hlo", "hlo", "input"): text}
        if elided:
            notes.append(
                f"The dump elided {elided} large constant{'s' * (elided > 1)}, so a replay runs on invented values "
                "and may not fail the same way. Dump again with --xla_dump_hlo_as_proto, which keeps them."
            )
    header = text.partition(b"\n")[0].decode(errors="replace")
    replicas, partitions = _count("replica_count", header), _count("num_partitions", header)
    target = Target(
        platform=_platform(files, text),
        devices=tuple(range(min(replicas * partitions, MAX_DEVICES))),
        replicas=replicas,
        flags=tuple(_flags(files)),
        propagation={
            name: tuple(each == "true" for each in values.split(","))
            for name, values in _PROPAGATION.findall(header)
        },
    )
    ir[FILE] = with_accelerator(target, read_text, " ".join(each.name for each in files)).to_json()
    if target.platform == "cuda" and (description := read_text(GPU_DESCRIPTION.path)):
        ir[GPU_DESCRIPTION] = description.encode()
    named = re.match(r"HloModule ([\w.-]+)", header)
    unit = module.unit or (named[1] if named else f"module_{module.number:04}")
    return DumpedModule(
        unit=unit, ir=ir, files=(*files, *folders), is_unfinished=is_unfinished, notes=tuple(notes)
    )


def _contents(path: Path) -> bytes:
    if path.stat().st_size > MAX_MODULE_SIZE:
        raise CrashkitError(
            f"{path.name} is larger than {MAX_MODULE_SIZE >> 20} MiB, the limit for a module."
        )
    data = path.read_bytes()
    return data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n") if path.suffix != ".pb" else data


def _first_field(proto: bytes) -> bytes:
    """An `HloProto` begins with its module: a tag, a length in base 128, and that many bytes."""
    length = 0
    for index, byte in enumerate(proto[1:11]):
        length |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return proto[index + 2 : index + 2 + length]
    return proto


def _count(name: str, header: str) -> int:
    found = re.search(rf"\b{name}=(\d{{1,6}})", header)
    return max(1, int(found[1])) if found else 1


def _platform(files: tuple[Path, ...], text: bytes) -> str:
    names = " ".join(each.name for each in files)
    if re.search(r"tpu_comp_env|target_arguments", names) or b"tpu_custom_call" in text:
        return "tpu"
    if re.search(r"gfx\d|\.hsaco", names):
        return "rocm"
    return "cuda" if re.search(r"gpu_target_config|gpu_after_opt|\.ptx\b", names) else "cpu"


def _flags(files: tuple[Path, ...]) -> list[str]:
    """`debug_options` lists those that differ from the defaults. A list has a line for each of its values."""
    values: dict[str, list[str]] = {}
    for path in (each for each in files if each.suffix == ".debug_options"):
        for name, value in _OPTION.findall(_contents(path).decode(errors="replace")):
            if not _NOT_FLAGS.match(name):
                values.setdefault(name, []).append(value)
    return [f"--{name}={','.join(each)}" for name, each in values.items()]
