"""Turns a Jupyter notebook into the plain script that does the same, so that neither side needs IPython."""

from __future__ import annotations

import ast
import io
import json
import re
import shlex
import tokenize
import warnings
from typing import Any, Iterator

SUFFIX = ".ipynb"
MAX_SIZE = 256 << 20

_ESCAPE = re.compile(r"(\s*)(?:([\w, ]+?)\s*=\s*)?([%!]|(?=pip3? install ))!?(?!=)(.*)")
_HELP = re.compile(r"\s*(\?+[\w.*]+|[\w.*]+\?+)\s*$")
_AWAIT = re.compile(r"((?:[\w, ]+=\s*)?)await (.*\))\s*$")
_INSTALL = re.compile(r"\b(pip3?|conda|mamba|apt|apt-get|uv)\b.*\b(install|uninstall|add|update)\b")
_RUNNING = ("time", "timeit", "prun", "capture", "memit")
_OPTIONS = re.compile(r"^(?:-[nrpsl] ?\w+ +|-[a-z] +)*")
_PROLOGUE = {
    "asyncio.run(": "import asyncio",
    "os.environ[": "import os",
    "os.chdir(": "import os",
    "runpy.run_path(": "import runpy",
    "subprocess.": "import subprocess",
    "display(": "display = lambda *values, **_: [print(each) for each in values if each is not None]",
    "get_ipython(": "get_ipython = lambda: None",
}


def script_path(notebook: str) -> str:
    """The name under which the script is run and kept. No such file is made beside the notebook."""
    return f"{notebook}.py"


def script_of(path: str) -> str:
    """Outputs and prose are left out. Raises `ValueError` with the reason, or `OSError`."""
    with open(path, "rb") as file:
        content = file.read(MAX_SIZE + 1)
    if len(content) > MAX_SIZE:
        raise ValueError(f"it is larger than {MAX_SIZE >> 20} MiB")
    try:
        cells = list(_cells(json.loads(content)))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error})") from error
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("it has no list of cells") from error
    body = "\n".join(f"# %% cell {number}\n{_cell(text)}\n" for number, text in cells)
    futures = re.findall(r"^from __future__ import .*", body, re.MULTILINE)
    body = re.sub(r"^from __future__ import .*", "", body, flags=re.MULTILINE)
    needed = dict.fromkeys(line for sign, line in _PROLOGUE.items() if sign in body)
    return "".join(f"{line}\n" for line in (*futures, *needed)) + body


def _cells(notebook: Any) -> Iterator[tuple[int, str]]:
    language = notebook.get("metadata", {}).get("kernelspec", {}).get("language") or "python"
    if not language.lower().startswith("python"):
        raise ValueError(f"its language is {language}, and only Python notebooks are run")
    sheets = notebook.get("worksheets") or [notebook]
    for number, cell in enumerate((cell for sheet in sheets for cell in sheet["cells"]), 1):
        text = re.sub(r"\r\n?", "\n", "".join(cell.get("source") or cell.get("input") or ""))
        is_skipped = "skip-execution" in cell.get("metadata", {}).get("tags", ())
        if cell["cell_type"] == "code" and text.strip() and not is_skipped:
            yield number, text.strip("\n")


def _cell(text: str) -> str:
    first, _, rest = text.partition("\n")
    if first.startswith("%%"):
        name, _, arguments = first[2:].strip().partition(" ")
        return f"# {first}\n{_cell_magic(name, arguments.split(), rest)}"
    indent = first[: len(first) - len(first.lstrip())]
    lines: list[str] = []
    pending = [line[len(indent) :] if line.startswith(indent) else line for line in text.split("\n")]
    while pending:
        line = pending.pop(0)
        is_special = _ESCAPE.match(line) or _HELP.match(line) or _AWAIT.match(line)
        if is_special and _ends_a_statement(lines):
            while line.endswith("\\") and pending:
                line = line[:-1] + pending.pop(0)
            line = _line(line)
        lines.append(line)
    last = lines[-1]
    if (
        re.match(r"(?!print\(|display\()[^\s#][^#]*$", last)
        and _parses(last, "eval")
        and _ends_a_statement(lines[:-1])
    ):
        lines[-1] = f"display({last})"  # Showing a result waits for it, which is when some failures come.
    code = "\n".join(lines)
    # A cell that is not valid must not keep those before it from running.
    return code if _parses(code, "exec") else f"exec({code!r})" + "\n" * code.count("\n")


def _cell_magic(name: str, arguments: list[str], body: str) -> str:
    if name in _RUNNING:
        return _cell(body)
    if name in ("writefile", "file") and arguments:
        return f"print({body!r}, file=open({arguments[-1]!r}, {'a' if '-a' in arguments else 'w'!r}), flush=True)"
    if name in ("bash", "sh") and not _INSTALL.search(body):
        return f"subprocess.run([{name!r}, '-c', {body!r}])"
    return ""


def _line(line: str) -> str:
    escape, awaited = _ESCAPE.match(line), _AWAIT.match(line)
    if escape is None:
        return f"{awaited[1]}asyncio.run({awaited[2]})" if awaited else f"# {line}"
    indent, target, sign, rest = escape.groups()
    code = _magic(*rest.strip().partition(" ")[::2]) if sign == "%" else _shell(rest, is_kept=bool(target))
    if code is None:
        return f"{indent}{f'{target} = None' if target else 'pass'}  # {line.strip()}"
    return f"{indent}{f'{target} = ' if target else ''}{code}"


def _magic(name: str, rest: str) -> str | None:
    rest = rest.strip()
    setting = re.match(r"(\w+)(?:\s*=\s*|\s+)(.*)", rest)
    if name in _RUNNING and rest:
        return _OPTIONS.sub("", rest)
    if name in ("env", "set_env") and setting:
        return f"os.environ[{setting[1]!r}] = {_expanded(setting[2])}"
    if name == "cd" and rest:
        return f"os.chdir(os.path.expanduser({_expanded(rest.strip(chr(34) + chr(39)))}))"
    script = next((each for each in _words(rest) if each.endswith(".py")), None)
    if name == "run" and script:
        return f"globals().update(runpy.run_path({script!r}, run_name='__main__'))"
    return _shell(f"{name} {rest}", is_kept=False) if name in ("mkdir", "cp", "mv") else None


def _shell(command: str, *, is_kept: bool) -> str | None:
    """Nothing is ever installed into the user's environment."""
    if _INSTALL.search(command):
        return None
    if is_kept:
        return f"subprocess.getoutput({_expanded(command)}).splitlines()"
    return f"subprocess.run({_expanded(command)}, shell=True)"


def _expanded(text: str) -> str:
    """IPython puts in the Python variables that `{name}` and `$name` stand for. The shell's are in capitals."""
    variable = r"(?<!\$)\{([A-Za-z_][\w.]*)\}|\$([a-z_]\w*)"
    parts = re.split(variable, text)
    if len(parts) == 1:
        return repr(text)
    plain = [each.replace("{", "{{").replace("}", "}}") for each in parts[::3]]
    names = [f"{{{braced or bare}}}" for braced, bare in zip(parts[1::3], parts[2::3])]
    return "f" + repr("".join(part + name for part, name in zip(plain, [*names, ""])))


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()


def _ends_a_statement(lines: list[str]) -> bool:
    """False inside brackets or a string, where `%` and `!` are Python's."""
    try:
        list(tokenize.generate_tokens(io.StringIO("".join(f"{each}\n" for each in lines)).readline))
    except (tokenize.TokenError, SyntaxError):
        return False
    return True


def _parses(code: str, mode: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(code, mode=mode)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True
