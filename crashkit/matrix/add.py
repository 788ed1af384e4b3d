"""Turns a capture into a case."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from pathlib import Path

import msgspec
import tomlkit

from crashkit import plugins, trust
from crashkit.analysis import targets
from crashkit.analysis.releases import name_of
from crashkit.bundle import SOURCES, Bundle, write_atomically
from crashkit.crash import Crash, Kind, Program
from crashkit.errors import CrashkitError
from crashkit.matrix import named_environments
from crashkit.matrix.case import FAILS, FILE, Case, load_case
from crashkit.matrix.files import read_text
from crashkit.matrix.named_environments import Definition, definitions_for
from crashkit.matrix.symptom import Symptom
from crashkit.matrix.update import table_of
from crashkit.probe.privacy import recordable
from crashkit.run.scripts import Script

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,79}", re.ASCII)


def add_case(
    bundle: Bundle, name: str, corpus: Path, *, title: str | None, upstream: str | None, trusted: bool
) -> Case:
    """The case appears whole or not at all, and nothing that is there is overwritten."""
    crash, program = bundle.crash, bundle.crash.rerunnable_program
    if not _NAME.fullmatch(name):
        raise CrashkitError(
            f"{name!r} will not do as a name. Use letters, digits and dashes, as in dot-transpose."
        )
    if program is None:
        raise CrashkitError(f"{bundle.path} has no program, and a case needs one. Capture a run of it.")
    if crash.frontend is not None:
        plugins.frontend(crash.frontend)
    if plugins.find_language(crash.frontend) and not targets.language_of(bundle, for_program=True):
        raise CrashkitError(
            f"a {crash.frontend} case runs without Python. Capture the {crash.frontend} code alone."
        )
    targets.check_pins(bundle)
    trust.require(bundle, trusted, "put its program among tests that will run it")
    folder = corpus / (crash.frontend or "") / name
    if os.path.lexists(folder):
        raise CrashkitError(f"{folder} exists already. Choose another name.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            draft = Path(scratch, name)
            draft.mkdir()
            settings = _copy_program(bundle, program, draft)
            environment, definition = _environment(bundle, corpus)
            defined = set(map(name_of, definition.requirements))
            extra = [pin for pin in crash.environment.requirements if name_of(pin) not in defined]
            if (draft / "program.py").exists() and definition.requirements:
                _add_header(draft / "program.py", definition, extra)
            keys = {
                "title": title or crash.message.partition("\n")[0][:100],
                "frontend": crash.frontend,
                "upstream": upstream,
                **settings,
                "variables": {
                    key: value for key, value in program.variables.items() if _is_setting(key, value)
                },
                "requirements": [] if definition.interpreter else extra,
                **_limits(crash),
            }
            document = tomlkit.document()
            document.update({key: value for key, value in keys.items() if value})
            document.update({"failure": table_of(Symptom.of(crash)), "expect": {environment: FAILS}})
            write_atomically(draft / FILE, tomlkit.dumps(document))
            draft.rename(folder)
    except OSError as error:
        raise CrashkitError(f"cannot write {folder}: {error.strerror}.") from error
    return load_case(folder / FILE)


def _copy_program(bundle: Bundle, program: Program, folder: Path) -> dict[str, object]:
    """Returns the keys that say how to run it. A lone script becomes `program.py`, and needs none."""
    cwd = Path(program.root, program.cwd)
    arguments = list(program.arguments or ())
    if len(program.files) == 1 and Path(os.path.normpath(cwd / arguments[0])) == Path(
        program.root, program.files[0]
    ):
        name = f"program{Path(program.files[0]).suffix or '.py'}"
        shutil.copyfile(bundle.file(f"{SOURCES}/{program.files[0]}"), folder / name)
        return {"arguments": arguments[1:] and [name, *arguments[1:]]}
    for name in program.files:
        source = bundle.file(f"{SOURCES}/{name}")
        if not Path(os.path.normpath(folder / name)).is_relative_to(folder):
            raise CrashkitError(f"the bundle {bundle.path} is damaged: {name} lies outside {SOURCES}/.")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    files = [Path(program.root, name) for name in program.files]

    def relative(word: str) -> str:
        path = Path(word.partition("::")[0])
        is_bundled = path.is_absolute() and any(each.is_relative_to(path) for each in files)
        return os.path.relpath(word, cwd) if is_bundled else word

    return {
        "arguments": list(map(relative, arguments)),
        "cwd": program.cwd != "." and program.cwd,
        "search_path": list(program.search_path),
    }


def _is_setting(name: str, value: str) -> bool:
    """A frontend's own variable, without a path of this machine in it."""
    allowed = (pattern for each in plugins.frontends() for pattern in each.variables)
    return os.sep not in value and bool(recordable({name: value}, allowed))


def _limits(crash: Crash) -> dict[str, object]:
    if crash.run is None:
        return {}
    if crash.kind == Kind.TIMEOUT:
        return {"timeout": crash.run.limits.seconds or crash.run.seconds}
    memory = crash.run.limits.memory
    return {"memory": f"{memory >> 20}M"} if crash.kind == Kind.OUT_OF_MEMORY and memory else {}


def _environment(bundle: Bundle, corpus: Path) -> tuple[str, Definition]:
    """A named one with the recorded compiler, or else a new one, which is added to the corpus."""
    wanted = _recorded_definition(bundle)
    known = definitions_for(corpus)
    compiler = targets.compiler_versions(bundle).items()
    for name, each in known.items():
        has_compiler = (
            each.release is not None and compiler <= each.versions.items() and not wanted.interpreter
        )
        if each == wanted or (
            (each.frontend, each.release) == (wanted.frontend, wanted.release) and has_compiler
        ):
            return name, each
    stem = (
        f"{wanted.frontend or 'python'}-{'local' if wanted.interpreter else wanted.release or wanted.python}"
    )
    name = next(
        each
        for each in (stem, *(f"{stem}-{number}" for number in range(2, len(known) + 3)))
        if each not in known
    )
    path = corpus / named_environments.FILE
    document = tomlkit.parse(read_text(path) if path.exists() else "")
    document[name] = {
        (wanted.frontend if key == "version" else key): tomlkit.item(list(value)).multiline(True)
        if isinstance(value, list | tuple)
        else value
        for key, value in msgspec.to_builtins(wanted).items()
    }
    write_atomically(path, tomlkit.dumps(document))
    return name, wanted


def _recorded_definition(bundle: Bundle) -> Definition:
    crash, interpreter = bundle.crash, bundle.crash.environment.interpreter
    if interpreter is None:
        raise CrashkitError(f"{bundle.path} does not say what it ran on.")
    if interpreter.language != "python":
        return Definition(frontend=crash.frontend, version=interpreter.version)
    pins = crash.environment.compiler_requirements
    python = ".".join(interpreter.version.split(".")[:2])
    definition = Definition(frontend=crash.frontend, python=python, requirements=pins)
    if crash.frontend is None or (definition.release and "+" not in definition.release):
        return definition
    if not trust.is_own(bundle):  # A stranger's path is a command.
        raise CrashkitError(
            f"{bundle.path} ran on a build of {crash.frontend} that no index has, on another machine."
        )
    return Definition(frontend=crash.frontend, interpreter=interpreter.executable)


def _add_header(path: Path, definition: Definition, extra: list[str]) -> None:
    """So that the program runs without crashkit too. A first line that must stay first is left alone."""
    content = path.read_bytes()
    if Script.read(path).pins() is None and not re.match(rb"\xef\xbb\xbf|#!|(#.*\n)?#.*coding[:=]", content):
        pins = "".join(f'#   "{pin}",\n' for pin in (*definition.requirements, *extra))
        header = f'# /// script\n# requires-python = "=={definition.python}.*"\n# dependencies = [\n{pins}# ]\n# ///\n'
        path.write_bytes(header.encode() + content)
