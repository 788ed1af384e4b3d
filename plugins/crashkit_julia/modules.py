"""LLVM modules as text: how to have Julia print them, where they lie in the log, and what they are for."""

from __future__ import annotations

import mmap
import re
from dataclasses import dataclass
from pathlib import Path

from crashkit.evidence.journal import StoredFile

NAME = "input.ll"
FORMAT = "llvm-ir"

_BANNER = b"*** IR Dump Before "
_MODULE = re.compile(
    rb"(?:(?:[;@!$%}]|define |declare |attributes |target |source_filename|module asm|uselistorder"
    rb'|  [ %a-z#\]]|[-\w.$]+:(?: *;|\n)|"[^"\n]*":|(?=\n))[^\n]*\n?)++'
)
_DEFINED = re.compile(r'^define [^@\n]*@(?:"([^"]+)"|([-\w.$]+))', re.MULTILINE)
_TRIPLE = re.compile(r'^target triple = "([\w.-]*)"', re.MULTILINE)
_DEVICES = ("nvptx", "amdgcn", "spir", "air64", "bpf")
_LOOKED_AT = 64


@dataclass(frozen=True)
class Module:
    file: StoredFile
    triple: str
    function: str | None
    """The Julia method that it was emitted for, by its name in LLVM."""

    @property
    def is_for_device(self) -> bool:
        return is_device(self.triple)


def printing_options(julia: str, llvm: int) -> str:
    """Each module before Julia's pipeline, and each that reaches the NVPTX back end, whoever sends it there."""
    has_new_pipeline = tuple(map(int, re.findall(r"\d+", julia)[:2])) >= (1, 10)
    passes = (
        ["BeforeOptimization"] if has_new_pipeline else ["PropagateJuliaAddrspaces", "GCInvariantVerifier"]
    )
    # Before LLVM 12 a name must be known when Julia starts, and no back end's own passes are by then.
    passes += ["generic-to-nvvm"] if llvm >= 12 else []
    return " ".join([*(f"-print-before={each}" for each in passes), "-print-module-scope"])


def printed_in(log: Path) -> list[Module]:
    """The last modules in a log, the latest first."""
    found: list[Module] = []
    if not log.stat().st_size:
        return found
    with log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        end = len(text)
        while len(found) < _LOOKED_AT and (banner := text.rfind(_BANNER, 0, end)) >= 0:
            start = text.find(b"; ModuleID", banner, end)
            stop = body.end() if start >= 0 and (body := _MODULE.match(text, start, end)) else None
            if stop is not None:
                module = text[start:stop].decode(errors="replace")
                stored = StoredFile(NAME, FORMAT, "input", log, start, stop - start)
                found.append(Module(stored, triple_of(module), _function_of(module)))
            end = banner
    return found


def triple_of(module: str) -> str:
    return found[1] if (found := _TRIPLE.search(module)) else ""


def is_device(triple: str) -> bool:
    return triple.startswith(_DEVICES)


def trivial(triple: str) -> str:
    """A module that any working compiler for this target takes."""
    return f'target triple = "{triple}"\n' * bool(triple) + "define void @trivial() {\n  ret void\n}\n"


def _function_of(module: str) -> str | None:
    names = [quoted or bare for quoted, bare in _DEFINED.findall(module)]
    return next(
        (name for name in names if name.startswith(("julia_", "japi", "ptxcall_"))), next(iter(names), None)
    )
