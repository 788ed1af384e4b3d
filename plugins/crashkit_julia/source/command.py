"""The command line of a Julia program, which a reproducer should do without."""

from __future__ import annotations

import dataclasses
import posixpath
from dataclasses import dataclass

from crashkit.abilities.source import Project
from crashkit.reduce.source.edits import edited
from crashkit_julia.launch import VIA
from crashkit_julia.source.files import quoted
from crashkit_julia.source.program import Program
from crashkit_julia.source.search import Search

_EVALUATING = ("-e", "--eval", "-E", "--print")
_WITH_VALUE = (
    *_EVALUATING,
    *(
        "-t",
        "--threads",
        "-p",
        "--procs",
        "-J",
        "--sysimage",
        "-L",
        "--load",
        "-C",
        "--cpu-target",
        "-H",
        "--home",
    ),
    *("--gcthreads", "--machine-file", "-m", "--module"),
)
_SCRIPT = "program.jl"


@dataclass(frozen=True)
class Command:
    options: tuple[tuple[str, ...], ...]
    """Each with its value."""
    script: str | None
    arguments: tuple[str, ...]

    @classmethod
    def of(cls, project: Project) -> Command:
        words, options = list(project.arguments), []
        while words and words[0].startswith(("-", "+")) and words[0] != "--":
            has_level = words[0] in ("-O", "-g") and "".join(words[1:2]).isdecimal()
            count = 2 if words[0] in _WITH_VALUE or has_level else 1
            options.append(tuple(words[:count]))
            del words[:count]
        words = words[1:] if words[:1] == ["--"] else words
        if any(each[0].partition("=")[0] in _EVALUATING for each in options) or not words:
            return cls(tuple(options), None, tuple(words))
        return cls(tuple(options), words[0], tuple(words[1:]))

    @property
    def words(self) -> tuple[str, ...]:
        return (
            *(word for each in self.options for word in each),
            *filter(None, [self.script]),
            *self.arguments,
        )


def with_script(project: Project) -> Project:
    """With the script as its main file. Code that was given with `-e` becomes one."""
    command = Command.of(project)
    code = [each for each in command.options if each[0].partition("=")[0] in _EVALUATING]
    if not code:
        script = posixpath.normpath(posixpath.join(project.cwd, command.script or ""))
        return dataclasses.replace(project, entry=script) if script in project.files else project
    name = _SCRIPT
    while (entry := posixpath.normpath(posixpath.join(project.cwd, name))) in project.files:
        name = f"_{name}"
    text = "".join(f"{each[1] if each[1:] else each[0].partition('=')[2]}\n" for each in code)
    options = tuple(each for each in command.options if each not in code)
    words = Command(options, name, command.arguments).words
    return dataclasses.replace(project.with_file(entry, text), entry=entry, arguments=words)


def simplify_command(search: Search) -> bool:
    """Whether the program's text has changed."""
    before, name = search.best.files, posixpath.basename(search.best.entry)

    def adopt(project: Project, command: Command) -> bool:
        candidate = dataclasses.replace(project, arguments=command.words)
        return candidate != search.best and search.lab.adopt(candidate)

    def alone(options: tuple[tuple[str, ...], ...]) -> bool:
        moved = search.best.as_one_file(name, search.best.files[search.best.entry])
        return len(search.best.files) == 1 and adopt(moved, Command(options, name, ()))

    command = Command.of(search.best)
    kept = tuple(each for each in command.options if each == ("-m", VIA))
    if command.script is None or alone(kept):
        return False
    if command.arguments:
        values = f"[{', '.join(map(quoted, command.arguments))}]"
        uses = (each for each in Program.of(search.best).nodes("identifier") if each.text == "ARGS")
        adopt(
            edited(search.best, (each.to(values) for each in uses)),
            dataclasses.replace(command, arguments=()),
        )
    for option in (each for each in command.options if each not in kept):
        current = Command.of(search.best)
        adopt(
            search.best,
            dataclasses.replace(current, options=tuple(each for each in current.options if each != option)),
        )
    alone(Command.of(search.best).options)
    return list(search.best.files.values()) != list(before.values())
