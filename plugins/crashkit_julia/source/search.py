"""How the passes try their edits. A test costs a start of Julia, so none is spent on what is bound to fail:

- No candidate uses a name that it no longer defines, or has more that the grammar cannot read.
- The definitions that an edit leaves without a use go with it.
- An edit that has failed is not tried again while the code around it is the same.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from crashkit.abilities.source import Project, SourceLab
from crashkit.reduce.engine import in_chunks
from crashkit.reduce.source.edits import Edit, edited
from crashkit_julia.source.program import Program
from crashkit_julia.source.syntax import Node

_FEW = 4
"""So few statements are tried one by one at once."""


@dataclass(frozen=True)
class Choice:
    """The edits of one candidate. `key` is equal for the same idea in a later version of the program."""

    key: Hashable
    edits: Sequence[Edit]

    @classmethod
    def at(cls, node: Node, edit: Edit, *others: Edit) -> Choice:
        siblings = node.parent.children if node.parent and not node.is_in("block") else (node,)
        return cls((node.text, edit.text, siblings[0].text, siblings.index(node)), (edit, *others))


class Search:
    def __init__(self, lab: SourceLab) -> None:
        self.lab = lab
        self._failed: set[Hashable] = set()

    @property
    def best(self) -> Project:
        return self.lab.problem.best

    @property
    def program(self) -> Program:
        return Program.of(self.best)

    def attempt(self, *candidates: Project | None) -> bool:
        """Take the first that is smaller and fails the same way."""
        return self.lab.problem.first(candidates) is not None

    def each(self, choices_of: Callable[[Program], Iterable[Choice]]) -> None:
        while self._first([each for each in choices_of(self.program) if each.key not in self._failed]):
            pass

    def drop(self, statements_of: Callable[[Program], Iterable[Node]]) -> None:
        """Remove statements in chunks of halving size, from the end."""

        def key(node: Node) -> Hashable:
            return node.text, len(node.parent.children) if node.parent else 0

        def untried(project: Project) -> list[Node]:
            return [each for each in statements_of(Program.of(project)) if key(each) not in self._failed][
                ::-1
            ]

        count = len(untried(self.best))
        in_chunks(self.lab.problem, untried, without, largest=1 if count <= _FEW else (count + 1) // 2)
        self._failed.update(key(each) for each in untried(self.best) if without(self.best, [each]))

    def _first(self, choices: Sequence[Choice]) -> bool:
        best, offered = self.best, []

        def candidates() -> Iterator[Project]:
            for choice in choices:
                if (candidate := changed(best, choice.edits)) and candidate.size < best.size:
                    offered.append(choice.key)
                    yield candidate

        taken = self.lab.problem.first(candidates())
        self._failed.update(offered[:taken])
        return taken is not None


def changed(project: Project, edits: Iterable[Edit]) -> Project | None:
    """The project after the edits, less the definitions that have lost their use. None if they break it."""
    before, candidate = Program.of(project), edited(project, edits)
    after = Program.of(candidate)
    if after.flaws > before.flaws:
        return None
    idle = {each.node.text for each in before.unused}
    candidate = edited(candidate, (each.node.gone() for each in after.unused if each.node.text not in idle))
    candidate = edited(candidate, Program.of(candidate).stale_names(before))
    after = Program.of(candidate)
    return candidate if after.items and not _missing(before, after) else None


def without(project: Project, statements: Sequence[Node], *edits: Edit) -> Project | None:
    """Those of the statements stay that define what the rest uses. None if that is all of them."""
    before = Program.of(project)
    going = set(statements)
    binders: dict[str, set[Node]] = {}
    for binding in before.bindings:
        owners = (each for each in binding.name.ancestors() if each in going)
        binders.setdefault(binding.name.text, set()).update(owners)
    while going or edits:
        removal = [*edits, *(each.gone() for each in going)]
        missing = _missing(before, Program.of(edited(project, removal)))
        needed = going.intersection(each for name in missing for each in binders.get(name, ()))
        if not needed:
            return changed(project, removal)
        going -= needed
    return None


def _missing(before: Program, after: Program) -> frozenset[str]:
    return (after.unbound - before.unbound) & before.bound
