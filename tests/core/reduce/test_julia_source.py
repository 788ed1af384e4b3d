"""The passes over Julia source, with a test of the text in the compiler's place."""

import dataclasses
import json
import re
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from crashkit.abilities.source import Observation, Project
from crashkit.analysis.oracle import Judgement
from crashkit.bundle import Bundle
from crashkit.crash import Crash, Environment, Interpreter, Kind, Phase, Verdict
from crashkit.reduce.engine import Problem
from crashkit_julia import source
from crashkit_julia.source import (
    command,
    expressions,
    files,
    inlining,
    layout,
    signatures,
    statements,
    tokens,
)
from crashkit_julia.source.program import Program
from crashkit_julia.source.search import Search
from support import ROOT


class Lab:
    """A program fails for as long as its text has all the patterns."""

    is_careful = False

    def __init__(self, project, patterns, unit=None, jobs=1):
        environment = Environment(
            interpreter=Interpreter(language="julia", version="1.10.4"),
            packages={"CUDA": "5.4.2", "Plots": "1.0"},
        )
        crash = Crash(kind=Kind.SIGNAL, phase=Phase.COMPILE, message="", unit=unit, environment=environment)
        self.bundle, self.patterns, self.tests = Bundle(Path("b"), crash), patterns, 0
        self.problem = Problem(best=project, test=self.judge, executor=ThreadPoolExecutor(jobs), jobs=jobs)

    def judge(self, text):
        self.tests += 1
        text = "\n".join(json.loads(text)["files"].values())
        return Judgement(
            Verdict.SAME if all(re.search(each, text) for each in self.patterns) else Verdict.PASSES
        )

    def adopt(self, candidate):
        if candidate is not None and self.judge(candidate.text).verdict == Verdict.SAME:
            self.problem.best = candidate
        return self.problem.best is candidate

    def observe(self, project):
        return Observation(verdict=Verdict.PASSES, failure=None, notes="", root=Path())


def project_of(text, **others):
    texts = {"main.jl": text, **others}
    texts = {name: textwrap.dedent(each).lstrip("\n") for name, each in texts.items()}
    return Project(files=texts, entry="main.jl", arguments=("main.jl",))


def lines_of(project):
    return [line for line in layout.tidied(project).files[project.entry].splitlines() if line]


def after(step, text, *patterns):
    search = Search(Lab(project_of(text), patterns))
    step(search)
    return lines_of(search.best)


def reduced(project, *patterns, **options):
    lab = Lab(project, patterns, **options)
    source.reduce(lab)
    return lab


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "for i in 3:9, unused in xs\n boom(i)\n i > 4 && break\nend",
            ["i = 3", "boom(i)", "i > 4 && nothing"],
        ),
        ("for (k, v) in table\n boom(v)\nend", ["(k, v) = first(table)", "boom(v)"]),
        ("if a\n one()\nelseif b\n boom()\nelse\n other()\nend", ["boom()"]),
        ("try\n boom()\ncatch error\n show(error)\nfinally\n close(file)\nend", ["boom()"]),
        ("let a = 1,\n  b = 2\n boom(a, b)\nend", ["a = 1", "b = 2", "boom(a, b)"]),
        ('@testset "all" begin\n @inbounds boom()\nend', ["boom()"]),
        ("y = lock(l) do\n x = 1\n boom(x)\nend", ["x = 1", "y = boom(x)"]),
        ("while go()\n boom()\nend", ["boom()"]),
    ],
)
def test_a_body_takes_the_place_of_its_block(text, expected):
    assert after(statements.hoist_bodies, text, "boom") == expected


def test_what_defines_a_needed_name_stays():
    text = "function f(a)\n x = a + 1\n y = 2x\n log(y)\n boom(x)\nend\nf(1)"
    assert after(statements.drop_statements, text, "boom", r"f\(1") == [
        *("function f(a)", "    x = a + 1", "    boom(x)", "end", "f(1)")
    ]


def test_no_test_is_spent_on_a_global_that_is_used_before_it_is_assigned():
    text = "x = load()\nx = boom(x)\nshow(x)"
    assert after(statements.drop_statements, text, "boom") == ["x = load()", "x = boom(x)"]


def test_methods_for_types_that_nothing_makes_are_unreachable():
    program = Program.of(
        project_of("""
        abstract type Shape end
        struct Disc <: Shape end
        struct Square <: Shape end
        area(::Disc) = 3
        area(::Square) = 4
        Base.length(::Disc) = 1
        Base.length(::Square) = 2
        macro twice_str(text) text^2 end
        size(area) = area
        println(area(Disc()), twice"a")
        """)
    )
    assert [each.node.line for each in program.unused] == [3, 5, 7, 9]


def test_a_parameter_goes_with_its_arguments_and_their_types():
    text = "f(a, b::Int, c; k = 1) = boom(b)\nf(1, 2, 3; k = 4)\ncufunction(f, Tuple{A,B,C})\nprecompile(f, (A, B, C))"
    assert after(signatures.drop_parameters, text, "boom") == [
        *("f(b::Int) = boom(b)", "f(2)", "cufunction(f, Tuple{B})", "precompile(f, (B,))")
    ]


def test_a_field_goes_with_its_values():
    text = "mutable struct P\n const a::Int\n @atomic b::Int\n c\nend\nboom(P(1, 2, 3).b)"
    assert after(signatures.drop_fields, text, "boom") == [
        *("mutable struct P", "    @atomic b::Int", "end", "boom(P(2).b)")
    ]


def test_a_function_that_is_called_once_is_inlined():
    text = "function f(a, b = 2; scale = 3)\n t = a * a\n return boom(t, b * scale)\nend\ny = f(g(), scale = 1 + 4)"
    assert after(inlining.inline_functions, text, "boom") == [
        "a = g()",
        "t = a * a",
        "y = boom(t, 2 * (1 + 4))",
    ]


def test_a_variable_is_inlined_into_code_and_into_strings():
    text = 'const T = "i64"\nn = a + 1\nboom("add $T $(T)", 2n)'
    assert after(inlining.inline_variables, text, "boom") == ['boom("add i64 i64", 2(a + 1))']


def test_calls_give_way_to_arguments_and_literals_shrink():
    assert after(expressions.take_operands, "y = sum(2 .* boom(x)) + 1", r"boom\(") == ["boom(x)"]
    assert after(expressions.shrink_literals, "boom(22, 3000, 0x10, 2.75f0)", r", \d{3}") == [
        "boom(1, 187, 0x10, 1f0)"
    ]


def test_includes_and_local_packages_become_one_file():
    project = project_of(
        'include(joinpath(@__DIR__, "lib", "tools.jl"))\nusing Physics: step\nstep(twice(1))\n',
        **{
            "lib/tools.jl": 'include("../more.jl")\nconst DATA = joinpath(@__DIR__, "data")',
            "more.jl": "twice(x) = 2x # Doubles.",
            "Physics/src/Physics.jl": 'module Physics\nexport step, idle\ninclude("step.jl")\nend',
            "Physics/src/step.jl": '"Steps."\nstep(x) = Physics.inner(x)\ninner(x) = boom(x)\nidle() = 0',
        },
    )
    flat = files.flattened(layout.stripped(project))
    assert list(flat.files) == ["main.jl"]
    assert lines_of(files.dissolved(flat)) == [
        "twice(x) = 2x",
        'const DATA = joinpath(joinpath(@__DIR__, "lib"), "data")',
        *("step(x) = inner(x)", "inner(x) = boom(x)", "idle() = 0", "step(twice(1))"),
    ]


def test_a_file_that_is_included_by_a_computed_name_is_merged_too():
    project = project_of(
        'foreach(include, readdir("parts"; join = true))\ngo()', **{"parts/a.jl": "go() = boom()"}
    )
    best = reduced(
        project, r"boom\(", r"foreach\(include, readdir|(?s:boom.*\ngo)", r"(?m)^go\(\)$"
    ).problem.best
    assert list(best.files) == ["main.jl"]


@pytest.mark.parametrize("jobs", [1, 3])
def test_the_failing_method_is_compiled_for_its_types(jobs):
    text = (ROOT / "benchmarks" / "programs" / "depot.jl").read_text()
    patterns = (r"hypot\(", r"distance\(\w+::Point.* = ", r"precompile\(distance, \(Point")
    lab = reduced(project_of(text), *patterns, unit="distance(::Point, ::Point)", jobs=jobs)
    assert lines_of(lab.problem.best) == [
        *("struct Point", "end", "distance(a::Point) = hypot(1, 1)", "precompile(distance, (Point,))")
    ]
    assert lab.tests < 60


def test_what_the_grammar_cannot_read_is_still_reduced():
    text = """
    module Odd
    helper(x) = x
    function work(x)
        a = helper(x)
        for i in 1:2
            boom(x ⧻⧻ ¬¬ [i;;; ;; end)]
        end
        println(a)
    end
    end
    Odd.work(1)
    """.replace(" end)]", " i]) ? 1")
    project = project_of(text)
    assert Program.of(project).flaws
    lines = lines_of(reduced(project, "boom", r"work\(\d?\)\n?$").problem.best)
    assert len(lines) <= 5
    assert not re.search("helper|println|module|for", "".join(lines))


@pytest.mark.parametrize(
    "text",
    [
        "x[begin:end] = [y for y in z if y' > 0]",
        "c = '\"'; d = ')'; e = a' * b'",
        's = "end $(f("(")) #"; r = r"\\"$("',
        "#= end #= nested =# ) =# f(:end, a.begin, @if x)",
        "map(xs) do x\n x[end]\nend",
        "f(if a; 1 else 2 end, function (x) x end)",
        "abstract type A end; mutable struct B end",
    ],
)
def test_keywords_count_only_where_they_open_or_close(text):
    assert tokens.is_balanced(text.encode())
    assert not tokens.is_balanced(f"{text}\nend".encode())


def test_a_missing_end_is_a_syntax_error():
    assert source.syntax_error(project_of("x = 1\nfunction f()\n if x\n 1\nend\n")).startswith("main.jl:2: ")
    assert source.syntax_error(project_of("mutable struct A\n const a::Int\nend")) is None


def test_code_on_the_command_line_becomes_a_file():
    project = Project(files={}, entry="", arguments=("-t", "2", "-e", "boom()", "--project"))
    made = command.with_script(project)
    assert (made.files, made.arguments) == (
        {"program.jl": "boom()\n"},
        ("-t", "2", "--project", "program.jl"),
    )


def test_the_result_is_tidy_and_names_the_versions_that_fail():
    project = project_of(
        "using CUDA\nfunction f(a,\n\t\tb)\n\t\t\tif a;\n g(\n  1,\n  2\n )\n"
        'else\n"""\n  kept\n"""\n end\n  end\nf(1, 2)'
    )
    project = dataclasses.replace(project, arguments=("-O3", "main.jl"))
    assert next(source.presentations(Lab(project, ()), project)).files["main.jl"].splitlines() == [
        *("# Fails on Julia 1.10.4 with CUDA 5.4.2", "# Run: julia -O3 reproducer.jl", "using CUDA", ""),
        *(
            "function f(a,",
            "    b)",
            "    if a",
            "        g(1, 2)",
            "    else",
            '        """',
            "  kept",
            '"""',
        ),
        *("    end", "end", "", "f(1, 2)"),
    ]
