"""The results of a matrix for programs and CI: JSON, JUnit XML, Markdown and one HTML page."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from crashkit.matrix.case import Case
from crashkit.matrix.cells import CellResult, State

_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_MAX_SOURCE = 20_000


@dataclass(frozen=True)
class Grid:
    """One frontend's cases by its environments."""

    frontend: str
    environments: list[str]
    rows: list[tuple[Case, list[CellResult | None]]]


def grids(results: Sequence[CellResult]) -> list[Grid]:
    found = []
    for frontend in sorted({each.cell.case.description.frontend or "" for each in results}):
        own = [each for each in results if (each.cell.case.description.frontend or "") == frontend]
        columns = sorted({each.environment for each in own}, key=_naturally)
        cells = {(each.cell.case.name, each.environment): each for each in own}
        cases = sorted({each.cell.case.name: each.cell.case for each in own}.items())
        rows = [(case, [cells.get((name, column)) for column in columns]) for name, case in cases]
        found.append(Grid(frontend or "no frontend", columns, rows))
    return found


def tally(results: Sequence[CellResult]) -> str:
    counts = Counter(each.state for each in results)
    states = ", ".join(f"{counts[state]} {state}" for state in State if counts[state])
    return f"{len(results)} cell{'' if len(results) == 1 else 's'}{states and ': '}{states}"


def label(result: CellResult | None) -> str:
    """A grid shows what happened where that was expected, and the state where not."""
    if result is None:
        return ""
    return result.outcome if result.state == State.AS_EXPECTED else result.state.upper()


def as_json(results: Sequence[CellResult]) -> list[dict[str, object]]:
    return [
        {
            "case": each.cell.case.name,
            "environment": each.environment,
            "state": each.state,
            "expected": each.cell.expected.current_signature if each.cell.expected else "passes",
            "failure": each.failure,
            "explanation": each.explanation,
            "seconds": round(each.seconds, 2),
        }
        for each in results
    ]


def junit(results: Sequence[CellResult], *, allow_unavailable: bool) -> str:
    suite = ElementTree.Element("testsuite", name="crashkit matrix")
    for each in results:
        names = {"classname": _plain(each.cell.case.name), "name": _plain(each.environment)}
        test = ElementTree.SubElement(suite, "testcase", names, time=f"{each.seconds:.2f}")
        if each.state != State.AS_EXPECTED:
            tag = (
                "failure" if each.state != State.UNAVAILABLE else "skipped" if allow_unavailable else "error"
            )
            message = _plain(f"{each.state}: {each.explanation}")
            ElementTree.SubElement(test, tag, type=each.state, message=message).text = _plain(each.output)
    suite.set("tests", str(len(results)))
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"*/{tag}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def markdown(results: Sequence[CellResult]) -> str:
    lines = ["## crashkit matrix", "", f"{tally(results)}.", ""]
    unexpected = [each for each in results if each.state != State.AS_EXPECTED]
    for each in unexpected:
        lines.append(
            f"- **{each.state}**: {_code(each.cell.case.name)} in {_code(each.environment)}: {_code(each.explanation)}"
        )
    lines += [""] if unexpected else []
    for grid in grids(results):
        table = [
            [_code(grid.frontend), *map(_code, grid.environments)],
            ["---"] * (len(grid.environments) + 1),
        ]
        for case, cells in grid.rows:
            labels = (f"**{label(each)}**" if each in unexpected else label(each) for each in cells)
            table.append([_code(case.name), *labels])
        lines += [*("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in table), ""]
    return "\n".join(lines)


def html(results: Sequence[CellResult]) -> str:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: _plain(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("matrix.html").render(
        grids=grids(results),
        results=results,
        tally=tally(results),
        label=label,
        anchors={id(each): f"cell-{index}" for index, each in enumerate(results)},
        id=id,
        source=_source,
    )


def _source(case: Case) -> str:
    """The case's program, without the pins in its header."""
    program = case.folder / case.description.cwd / case.arguments[0]
    if not program.is_file() or not program.resolve().is_relative_to(case.folder.resolve()):
        return ""
    with program.open(encoding="utf-8-sig", errors="replace") as file:
        return re.sub(r"\A# /// script\n(#.*\n)*?# ///\n", "", file.read(_MAX_SOURCE))


def _naturally(name: str) -> list[tuple[int, str]]:
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", name)]


def _plain(text: str) -> str:
    return _NOT_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), _COLOUR.sub("", text))


def _code(text: str) -> str:
    """A code span, in which nothing is a link, a mention or a tag."""
    text = " ".join(_plain(text).split())
    fence = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
