"""Python, as a `SourceLanguage`."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

from crashkit.abilities.source import Project, SourceLab
from crashkit.reduce.source.python import presentation, reducer, textual
from crashkit.reduce.source.search import Search


class Python:
    def syntax_error(self, project: Project) -> str | None:
        """Syntax that is only newer than this Python's is none."""
        for name, text in project.files.items():
            try:
                with warnings.catch_warnings(action="ignore"):
                    if name.endswith(".py"):
                        compile(text.encode(errors="surrogateescape"), name, "exec", dont_inherit=True)
            except SyntaxError as error:
                if isinstance(error, IndentationError) or textual.first_error(text):
                    return f"{name}:{error.lineno}: {error.msg}"
            except (ValueError, RecursionError) as error:
                return f"{name}: {error}"
        return None

    def reduce(self, lab: SourceLab) -> None:
        assert isinstance(lab, Search)
        reducer.reduce(lab)

    def presentations(self, lab: SourceLab, project: Project) -> Iterator[Project]:
        return presentation.presentations(project, lab.bundle.crash, lab.interpreter)
