"""Makes a bundle of a compiler's dump. The dump shows which module failed; a replay or a log shows how."""

from __future__ import annotations

import contextlib
import itertools
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from crashkit import plugins, trust
from crashkit.analysis import targets
from crashkit.analysis.oracle import Judgement, ModuleCandidate, Oracle, limits_for
from crashkit.analysis.targets import Target
from crashkit.bundle import DUMP, IR, Bundle
from crashkit.capturing import archives, devices
from crashkit.capturing.draft import Draft
from crashkit.capturing.from_log import GivenLog, Imported, discard, drafting, record
from crashkit.crash import Environment, Failure, Interpreter, Kind, Phase, Verdict
from crashkit.dump_reader import Dump, DumpedModule, DumpReader
from crashkit.errors import CrashkitError
from crashkit.evidence.packages import Packages
from crashkit.frontend import Frontend
from crashkit.logs.signature import signed
from crashkit.run import interpreters
from crashkit.run.environments import Progress

REPLAY_SECONDS = 90.0


def capture_dump(
    source: Path,
    *,
    log: GivenLog | None,
    frontend: str | None,
    python: str | None,
    output: Path | None,
    check: bool,
    progress: Progress,
) -> Imported:
    with _folder_of(source) as folder:
        reader, dump = _read(folder, source, frontend)
        finished = "its one module" if dump.modules == 1 else f"all {dump.modules} of its modules"
        absent = Imported(
            None, f"the failing module is not in this dump: {finished} finished compiling. {dump.why_absent}"
        )
        if not dump.suspects:
            return absent
        with drafting(output, "dump") as draft:
            bundle = _settle(draft, reader, dump, log, python, check, progress)
            if bundle is None:
                discard(draft)
                return absent
            crash = devices.explained(bundle).crash
            return Imported(Bundle(draft.finish(), crash))


@contextlib.contextmanager
def _folder_of(source: Path) -> Iterator[Path]:
    if source.is_dir():
        yield source
    elif not source.is_file():
        raise CrashkitError(f"no such folder or archive: {source}.")
    else:
        with tempfile.TemporaryDirectory(prefix="crashkit-") as folder:
            archives.unpack(source, Path(folder))
            yield Path(folder)


def _read(folder: Path, source: Path, name: str | None) -> tuple[Frontend, Dump]:
    for each in [plugins.frontend(name)] if name else plugins.frontends():
        try:
            if isinstance(each, DumpReader) and (dump := each.read_dump(folder)):
                return each, dump
        except OSError as error:
            raise CrashkitError(f"cannot read the dump {source}: {error.strerror}.") from error
    raise CrashkitError(
        f"{source} holds no dumped module. If the compiler died before it wrote one, run `crashkit capture PROGRAM`."
    )


def _settle(
    draft: Draft,
    frontend: Frontend,
    dump: Dump,
    log: GivenLog | None,
    python: str | None,
    check: bool,
    progress: Progress,
) -> Bundle | None:
    """The first suspect that fails again, or else the likeliest. None if nothing speaks against any."""
    logged = log.findings.failures[0] if log and log.findings.failures else None
    why = "you gave --no-check"
    target = None
    for suspect in dump.suspects if check else ():
        bundle = _describe(draft, frontend, suspect, log)
        target = target or _target(bundle, python)
        if target is None:
            why = f"no interpreter here has {frontend.module}; give one with --python"
            break
        if not (needs := targets.needs_of(bundle)).is_met_by(target.versions):
            why = f"{target.interpreter} has no {needs.name}; give a --python with {needs.install} installed"
            break
        progress(f"Replaying {suspect.unit} to see how it fails")
        judgement = _replay(bundle, target)
        failure = judgement.failure
        if failure and (judgement.verdict == Verdict.SAME if logged else _is_compilers(judgement)):
            return _confirmed(bundle, frontend, logged or failure, target)
        if suspect is dump.suspects[0]:
            why = _why_unconfirmed(judgement, frontend, target)
    likely = [
        each for each in dump.suspects if each.is_unfinished or (logged and logged.phase == Phase.COMPILE)
    ]
    if not likely:
        return None
    bundle = _describe(draft, frontend, likely[0], log)
    notes = [f"No replay confirmed this module: {why}."]
    if logged is None:
        notes.append("A dump does not say how a module failed, so the kind is a guess. Add --log to tell it.")
    if others := ", ".join(each.unit for each in likely[1:]):
        notes.append(f"It is the likeliest; the others in question: {others}.")
    return bundle.save(notes=(*bundle.crash.notes, *notes))


def _describe(draft: Draft, frontend: Frontend, suspect: DumpedModule, log: GivenLog | None) -> Bundle:
    for name in (IR, DUMP):
        shutil.rmtree(draft.path / name, ignore_errors=True)
        (draft.path / name).mkdir()
    for file, contents in suspect.ir.items():
        (draft.path / IR / file.path).write_bytes(contents)
    for path in suspect.files:
        for each in sorted(path.iterdir()) if path.is_dir() else [path]:
            if each.is_file() and not each.is_symlink():
                copy = draft.path / DUMP / each.relative_to(path.parent)
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(each, copy)
    unknown = Failure(
        kind=Kind.PROGRAM_ERROR,
        message=f"The compilation of '{suspect.unit}' did not finish",
        recognised=False,
    )
    failure = next(iter(log.findings.failures if log else ()), unknown)
    failure = msgspec.structs.replace(failure, frontend=frontend.name, phase=Phase.COMPILE, unit=suspect.unit)
    bundle = record(draft, signed(failure), log)
    bundle = bundle.save(
        ir=tuple(msgspec.structs.replace(each, path=f"{IR}/{each.path}") for each in suspect.ir),
        notes=(*bundle.crash.notes, *suspect.notes),
    )
    return devices.with_target(bundle, {})


def _target(bundle: Bundle, python: str | None) -> Target | None:
    """One with the compiler of the dump's accelerator, or else one with the framework at least."""
    if python:
        return targets.given(bundle, python, with_backend=False)
    for with_backend, interpreter in itertools.product((True, False), interpreters.active()):
        with contextlib.suppress(CrashkitError):
            return targets.given(bundle, interpreter, with_backend=with_backend)
    return None


def _replay(bundle: Bundle, target: Target) -> Judgement:
    module = bundle.ir()
    assert module is not None
    limits = limits_for(bundle.crash, seconds=REPLAY_SECONDS)
    return Oracle(bundle=bundle, interpreter=target.interpreter, limits=limits).judge(ModuleCandidate(module))


def _is_compilers(judgement: Judgement) -> bool:
    """Whether the replay got as far as the compiler, and failed there of the module."""
    failure = judgement.failure
    return (
        judgement.verdict not in (Verdict.INVALID, Verdict.TIMEOUT)
        and failure is not None
        and failure.phase == Phase.COMPILE
        and failure.kind not in (Kind.PROGRAM_ERROR, Kind.ENVIRONMENT)
    )


def _why_unconfirmed(judgement: Judgement, frontend: Frontend, target: Target) -> str:
    release = ", ".join(f"{name} {target.versions.get(name)}" for name in frontend.distributions[:1])
    if judgement.verdict == Verdict.PASSES:
        return f"it compiles on {release}; give the release that made the dump with --python"
    if judgement.reason or judgement.failure is None:
        return str(judgement.reason)
    return f"on {release} it ends with {judgement.failure.message.partition(chr(10))[0][:200]!r}"


def _confirmed(bundle: Bundle, frontend: Frontend, failure: Failure, target: Target) -> Bundle:
    """The stack and the line of a replay are crashkit's driver's, not the user's."""
    info = interpreters.ask(target.interpreter)
    packages = Packages(info.search_path, info.version)
    compiler = packages.matching((*frontend.distributions, *frontend.companions))
    environment = Environment(
        packages={name: packages.versions[name] for name in sorted(compiler)},
        compiler_requirements=packages.pins(compiler),
        interpreter=Interpreter(language="python", version=info.version, executable=str(target.interpreter)),
    )
    failure = msgspec.structs.replace(
        frontend.refine(failure, "", {}), python_stack=bundle.crash.python_stack, unit=bundle.crash.unit
    )
    note = "The versions are those of the interpreter that replayed the module: a dump records none."
    bundle = bundle.save(
        **msgspec.structs.asdict(signed(failure)),
        environment=environment,
        ir_verdict=Verdict.SAME,
        notes=(*bundle.crash.notes, note),
    )
    bundle = devices.with_target(bundle, {})
    return bundle.save(seal=trust.seal_of(bundle))
