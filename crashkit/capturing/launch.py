"""Turns what the user asked for into a plan: which interpreter, and is it fit for the program?"""

from __future__ import annotations

import dataclasses
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crashkit import plugins
from crashkit.crash import Limits
from crashkit.errors import CrashkitError
from crashkit.evidence.session import STARTUP
from crashkit.frontend import Frontend
from crashkit.language import Choice, Language
from crashkit.run import environments, interpreters
from crashkit.run.environments import Progress
from crashkit.run.plan import RunPlan
from crashkit.run.scripts import Script
from crashkit.run.supervisor import environment_of


@dataclass(frozen=True, kw_only=True)
class Request:
    words: tuple[str, ...]
    """What follows the interpreter, or a whole command if `is_command`."""
    is_command: bool = False
    frontend: str | None = None
    python: str | os.PathLike[str] | None = None
    choice: Choice | None = None
    """The interpreter of another language, whether it runs the program or is embedded in it."""
    via: str | None = None
    """The Python module through which to run a program of another language."""
    limits: Limits

    @property
    def label(self) -> str:
        """A word for the bundle's name."""
        suffixes = (".py", ".ipynb", *(each.suffix for each in plugins.languages()))
        named = [word for word in self.words if word.endswith(suffixes)]
        word = named[0] if named else self.words[self.words[0] == "-m" and len(self.words) > 1]
        path = Path(word).absolute()
        stem = (
            path.parent.name
            if path.stem in ("program", "main", "__main__")
            else (path.stem if named else path.name)
        )
        return re.sub(r"[^A-Za-z0-9_.]+", "-", stem).strip("-.")[:40] or "program"


def plan_launch(request: Request, progress: Progress) -> RunPlan:
    frontend = plugins.frontend(request.frontend) if request.frontend else None
    python = interpreters.resolve(request.python) if request.python else None
    first, choice = request.words[0], request.choice
    own = None if request.is_command else _language_of(Path(first))
    if own is not None and not Path(first).is_file():
        raise CrashkitError(f"no such program: {first}.")
    if own is None and request.via is not None:
        raise CrashkitError(f"--via is for a program in another language than Python, which {first} is not.")
    if own is not None and frontend is not None and frontend.name != own.name:
        raise CrashkitError(f"{first} is a {own.name} program, not one for {frontend.name}.")
    language = plugins.language(choice.language) if choice else own or plugins.find_language(first)
    chosen = language.interpreter(choice.interpreter, progress) if language and choice else None
    if language is not None and request.via is not None:
        words = language.embedding(request.via, request.words)
        fit = _fit_interpreter(
            [python] if python else interpreters.active(), {request.via: request.via}, Path.cwd()
        )
        plan = RunPlan(command=(str(fit), *words), limits=request.limits)
    elif language is not None and (own or first == language.name):
        interpreter = chosen or language.interpreter(None, progress)
        command = (str(interpreter), *request.words[own is None :])
        return RunPlan(command=command, limits=request.limits, language=language.name)
    else:
        plan = _plan_other(request, python, frontend, progress)
    return _selecting(plan, language, chosen) if language and chosen else plan


def _language_of(program: Path) -> Language | None:
    """By the file's name, or else by a first line that names the interpreter."""
    by_name = next((each for each in plugins.languages() if program.suffix == each.suffix), None)
    if by_name is not None or program.suffix or not program.is_file():
        return by_name
    head = Script.read(program).text.partition("\n")[0]
    return next((each for each in plugins.languages() if re.match(rf"#!.*\b{each.name}$", head)), None)


def _selecting(plan: RunPlan, language: Language, interpreter: Path) -> RunPlan:
    """A command finds the chosen interpreter first on its path, and a Python program embeds it."""
    inherited = environment_of(plan.variables)
    search_path = f"{interpreter.parent}{os.pathsep}{inherited.get('PATH', os.defpath)}"
    variables = {**plan.variables, **language.selecting(interpreter, inherited), "PATH": search_path}
    return dataclasses.replace(plan, variables=variables)


def _plan_other(
    request: Request, python: Path | None, frontend: Frontend | None, progress: Progress
) -> RunPlan:
    """A Python program, or any command."""
    first = request.words[0]
    if request.is_command:
        if python and frontend and frontend.module:
            _fit_interpreter([python], _modules_of([frontend]), Path.cwd())
        return _plan_command(request, python)
    if first == "pytest" and not Path(first).exists():
        return _plan_python(request, ("-m", *request.words), None, python, frontend, progress)
    if first in ("-m", "-c"):
        if len(request.words) < 2:
            raise CrashkitError(f"{first} needs {'a module' if first == '-m' else 'some code'} after it.")
        return _plan_python(request, request.words, None, python, frontend, progress)
    path = Path(first)
    if not path.exists():
        if os.sep not in first and shutil.which(first):
            return _plan_command(request, python)
        raise CrashkitError(f"no such program: {first}. Give a script, `-m MODULE`, or `-- COMMAND`.")
    if path.is_dir() and not (path / "__main__.py").exists():
        raise CrashkitError(f"{first} is a folder without __main__.py. Give a script, or `pytest {first}`.")
    if path.suffix == ".ipynb":
        return _plan_notebook(request, path, python, frontend, progress)
    script = Script.read(path) if path.is_file() else None  # Reading a pipe would use it up.
    if (
        path.suffix != ".py"
        and os.access(path, os.X_OK)
        and script
        and not re.match(r"#!.*(python|uv)", script.text)
    ):
        return _plan_command(request, python, str(path.absolute()))
    return _plan_python(request, request.words, script, python, frontend, progress)


def _plan_notebook(
    request: Request, path: Path, python: Path | None, frontend: Frontend | None, progress: Progress
) -> RunPlan:
    """As Jupyter does, it runs in its own folder."""
    from crashkit.probe import notebooks

    try:
        script = Script(path, notebooks.script_of(str(path)))
    except (OSError, ValueError) as error:
        raise CrashkitError(
            f"cannot run the notebook {path}: {getattr(error, 'strerror', error)}."
        ) from error
    arguments = (str(STARTUP / "notebook.py"), path.name, *request.words[1:])
    plan = _plan_python(request, arguments, script, python, frontend, progress)
    return dataclasses.replace(plan, cwd=path.absolute().parent)


def _plan_command(request: Request, python: Path | None, executable: str | None = None) -> RunPlan:
    """A command finds its own Python. `--python` puts that one first on its path."""
    search_path = os.environ.get("PATH", os.defpath)
    variables = {"PATH": f"{python.parent}{os.pathsep}{search_path}"} if python else {}
    first = executable or request.words[0]
    if python and first in ("python", "python3"):
        first = str(python)
    found = shutil.which(first, path=variables.get("PATH"))
    if found is None:
        raise CrashkitError(f"no such command, or not executable: {first}.")
    return RunPlan(command=(first, *request.words[1:]), variables=variables, limits=request.limits)


def _plan_python(
    request: Request,
    arguments: Sequence[str],
    script: Script | None,
    python: Path | None,
    frontend: Frontend | None,
    progress: Progress,
) -> RunPlan:
    if python is None and script is not None and (pins := script.pins()) is not None:
        python = environments.ensure(pins, progress).python
    # A script that edits its own search path may well find what the interpreter alone does not.
    judged = script if script is not None and "sys.path" not in script.text else None
    needed = [
        each for each in plugins.frontends() if each is frontend or (judged and each.is_used_by(judged))
    ]
    modules = _modules_of(needed)
    if arguments[0] == "-m":
        modules.setdefault(arguments[1].partition(".")[0], "")
    folder = script.path.absolute().parent if script else Path.cwd()
    interpreter = _fit_interpreter([python] if python else interpreters.active(), modules, folder)
    return RunPlan(command=(str(interpreter), *arguments), limits=request.limits)


def _modules_of(frontends: Sequence[Frontend]) -> dict[str, str]:
    """A framework comes before the one that it builds on, since installing it brings both."""
    ordered = sorted(frontends, key=lambda each: not each.builds_on)
    return {each.module: next(iter(each.distributions), each.module) for each in ordered if each.module}


def _fit_interpreter(candidates: Sequence[Path], modules: dict[str, str], folder: Path) -> Path:
    """The first candidate that has the `modules`, each of which maps to the package that provides it."""
    complaints = []
    for candidate in candidates:
        try:
            missing = interpreters.ask(candidate, modules, script_folder=folder).missing
        except CrashkitError as error:
            complaints.append(str(error))
            continue
        # A program's own package may be a bare folder; a framework may not.
        missing = tuple(name for name in missing if modules[name] or not (folder / name).is_dir())
        if not missing:
            return candidate
        package = modules[missing[0]] or "it"
        complaints.append(
            f"{candidate} has no module {missing[0]}. Install {package} there, or give --python."
        )
    raise CrashkitError(complaints[0])
