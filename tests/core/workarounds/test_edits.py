"""The edits that the plugins make to real code. None of this needs a compiler."""

import ast
from pathlib import Path

import pytest

from crashkit.abilities.remedies import Case
from crashkit.bundle import Bundle
from crashkit.crash import Crash, Environment, IRFile, Kind, Location, Phase, Program
from crashkit_catalyst.workarounds import devices, gradients, passes
from crashkit_jax.workarounds import barriers, flags, one_jit
from crashkit_julia.workarounds import changes as julia

OPTIONS = 'compiler_options={"xla_disable_hlo_passes": "algsimp"}'
FLAG = "--xla_disable_hlo_passes=algsimp"


def case_of(sources, *, module=None, reduced=None, start=None, at_failure=None, jax="0.10.2", **facts):
    sources = sources if isinstance(sources, dict) else {"p.py": sources}
    if module:
        Path("input.mlir").write_text(module)
    crash = Crash(
        **{"kind": Kind.ASSERTION, "phase": Phase.COMPILE, "message": "", "unit": "jit_step", **facts},
        ir=(IRFile("input.mlir", "mlir", "input"),) if module else (),
        environment=Environment(variables=at_failure or start or {}),
        program=Program(
            root="/é x", files=tuple(sources), arguments=tuple(sources)[:1], variables=start or {}
        ),
    )
    return Case(
        bundle=Bundle(Path(), crash),
        sources={name: text if isinstance(text, bytes) else text.encode() for name, text in sources.items()},
        versions={"jax": jax, "pennylane-lightning": "1", "julia": "1.10.4"},
        lab=None,
        suspects=lambda: ["algsimp"],
        reduced=lambda: reduced,
    )


def edited(change):
    (content,) = change.files.values()
    ast.parse(content)
    return content.decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import jax\nf = jax.jit(step)", "import jax\nf = jax.jit(step, %s)"),
        ("from jax import jit as J\né = J((step))", "from jax import jit as J\né = J((step), %s)"),
        ("from jax import *\nf = jit(step,)", "from jax import *\nf = jit(step, %s,)"),
        (
            "import jax\nfast = jax.jit\nfast(jax.grad(step))",
            "import jax\nfast = jax.jit\nfast(jax.grad(step), %s)",
        ),
        ("import jax\njax.jit(a)\njax.jit(self.step)", "import jax\njax.jit(a)\njax.jit(self.step, %s)"),
        (
            "import jax\nf = jax.jit(\n\tstep,  # (a, b)\n)",
            "import jax\nf = jax.jit(\n\tstep,  # (a, b)\n\t%s,\n)",
        ),
        ("import jax\nf = jax.jit(step  # a, b)\n)", "import jax\nf = jax.jit(step, %s  # a, b)\n)"),
        (
            "import jax\n@jax.jit\ndef step(): ...",
            "import jax\nfrom functools import partial\n@partial(jax.jit, %s)\ndef step(): ...",
        ),
        (
            "import jax\npartial = 1\n@jax.jit\ndef step(): ...",
            "import jax\nimport functools\npartial = 1\n@functools.partial(jax.jit, %s)\ndef step(): ...",
        ),
        (
            "import jax, functools as ft\n@ft.partial(jax.jit, static_argnums=0)\ndef step(): ...",
            "import jax, functools as ft\n@ft.partial(jax.jit, static_argnums=0, %s)\ndef step(): ...",
        ),
    ],
)
def test_the_option_goes_to_the_jit_of_the_function_that_failed(before, after):
    assert edited(one_jit.changes(case_of(before))[0]) == after % OPTIONS


def test_a_jit_is_known_through_another_file_and_keeps_its_own_options():
    sources = {
        "main.py": "from .lib.tools import compiled\nf = compiled(step, compiler_options=mine)",
        "lib/tools.py": "import jax\ncompiled = jax.jit",
    }
    text = edited(one_jit.changes(case_of(sources))[0])
    assert text.endswith('compiler_options={**(mine or {}), "xla_disable_hlo_passes": "algsimp"})')


@pytest.mark.parametrize(
    ("head", "encoding", "newline"),
    [("", "utf-8-sig", "\r\n"), ("# coding: latin-1\n", "latin-1", "\n"), ("\f\n", "utf-8", "\r\n")],
)
def test_a_file_keeps_its_encoding_and_line_ends(head, encoding, newline):
    def saved(text):
        return (head + text).replace("\n", newline).encode(encoding)

    (change,) = one_jit.changes(case_of(saved("import jax  # é\n@jax.jit\ndef step(é): ...")))
    wanted = f"import jax  # é\nfrom functools import partial\n@partial(jax.jit, {OPTIONS})\ndef step(é): ..."
    assert change.files == {"p.py": saved(wanted)}


@pytest.mark.parametrize(
    ("program", "start", "at_failure", "value"),
    [
        ("", "--a --xla_disable_hlo_passes=cse --b", None, "--a --b --xla_disable_hlo_passes=cse,algsimp"),
        ("os.environ['XLA_FLAGS'] = os.getenv('XLA_FLAGS', '') + ' --b'", "--a", "--a --b", f"--a {FLAG}"),
        ("os.environ.setdefault('XLA_FLAGS', '--b')", None, "--b", f"--b {FLAG}"),
    ],
)
def test_a_flag_joins_those_that_the_program_had(program, start, at_failure, value):
    start, at_failure = (each and {"XLA_FLAGS": each} for each in (start, at_failure))
    (change,) = flags.without_pass(case_of(f"import os\n{program}", start=start, at_failure=at_failure))
    assert (change.variables, change.files) == ({"XLA_FLAGS": value}, {})


@pytest.mark.parametrize(
    "program",
    [
        "import os\nos.environ['XLA_FLAGS'] = '--b'",
        "import os\nos.environ['XLA_FLAGS'] = ('--'\n 'b')",
        "from os import environ\nif 1: environ['XLA_FLAGS'] = ' '.join(['--b'])\n",
        "import os as o\ndef f():\n\to.environ.update(XLA_FLAGS='--b')  # why\nf()",
    ],
)
def test_a_program_that_overwrites_the_flags_gets_an_edit(program, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--lost")
    (change,) = flags.without_pass(case_of(program, at_failure={"XLA_FLAGS": "--b"}))
    exec(edited(change), {})
    assert (change.variables, __import__("os").environ["XLA_FLAGS"]) == ({}, f"--b {FLAG}")


def reduced(first, second):
    path = '"/\\C3\\A9 x/p.py"'
    return f"""#loc1 = loc("/site-packages/lib.py":1:1)
#loc2 = loc({path}:{first})
#loc3 = loc(callsite(#loc1 at #loc2))
#loc4 = loc({path}:{second})
"builtin.module"() ({{
  "func.func"() <{{function_type = (tensor<f32>) -> tensor<f32>, sym_name = "main"}}> ({{
  ^bb0(%0: tensor<f32>):
    %1 = "stablehlo.transpose"(%0) : (tensor<f32>) -> tensor<f32> loc(#loc3)
    %2 = "stablehlo.dot_general"(%1, %1) : (tensor<f32>, tensor<f32>) -> tensor<f32> loc(#loc4)
    "func.return"(%2) : (tensor<f32>) -> ()
  }}) : () -> ()
}}) : () -> ()
"""


@pytest.mark.parametrize(
    ("line", "first", "second", "after"),
    [
        ("é = f(x.T @ y.T)", "2:13 to :16", "2:7 to :16", "é = f(x.T @ B(y.T))"),
        (
            "z = (x\n  .reshape(s)\n  .transpose(p)) @ y",
            "4:3 to :15",
            "2:4 to 4:20",
            "z = (B(x\n  .reshape(s)\n  .transpose(p))) @ y",
        ),
        ("z = dot(x.transpose(p).astype(t), y)", "2:8", "2:4", "z = dot(B(x.transpose(p)).astype(t), y)"),
        ("z = dot(x.T, y.swapaxes(0, 1))", "2:0", "2:0", "z = dot(B(x.T), B(y.swapaxes(0, 1)))"),
    ],
)
def test_the_barrier_goes_around_the_expression_that_the_location_gives(line, first, second, after):
    change = barriers.changes(case_of(f"import jax.numpy\n{line}", reduced=reduced(first, second)))[0]
    assert edited(change) == "import jax.numpy\n" + after.replace("B(", "jax.lax.optimization_barrier(")


def test_a_barrier_is_imported_if_need_be_and_never_put_on_a_shape_or_a_function():
    source = "import jax.numpy as jnp\nsize = (2, 2)\nz = jnp.f(image, size, jnp.add, x.shape[0], -1)"
    changes = barriers.changes(case_of(source, reduced=reduced("3:4 to :47", "3:4 to :47"), jax="0.4.30"))
    assert edited(changes[0]) == source.replace("image", "_optimization_barrier(image)").replace(
        "size =", "from jax._src.ad_checkpoint import _optimization_barrier\nsize ="
    )


QUANTUM = """import pennylane as qp
from catalyst import grad, passes
dev = qp.device(name)
@qp.qnode(dev)
def unused(): ...
@passes.merge_rotations
def circuit(x): ...
node = qp.QNode(circuit, dev, diff_method=chosen)
@grad
def loss(x): ...
"""
MODULE = """func.func private @loss()
func.func public @circuit_0() attributes {diff_method = "adjoint"}
gradient.grad "auto" @loss
transform.apply_registered_pass "merge-rotations"
quantum.device ["lib.so", "LightningKokkosSimulator", "{}"]
quantum.extract %0[ 1]
%c = stablehlo.constant dense<2> : tensor<i64>
%2 = "tensor.extract"(%c) : (tensor<i64>) -> i64
%3 = "quantum.extract"(%1, %2) : (!quantum.reg, i64) -> !quantum.bit
"""


def test_each_catalyst_change_touches_what_the_module_holds_and_nothing_else():
    case = case_of(QUANTUM, module=MODULE)
    found = [
        *gradients.of_qnodes(case),
        *gradients.of_calls(case),
        *devices.changes(case),
        *passes.changes(case),
    ]
    assert list(map(edited, found)) == [
        QUANTUM.replace("=chosen", '="parameter-shift"'),
        QUANTUM.replace("@grad", '@grad(method="fd")'),
        QUANTUM.replace("(name)", "(name, wires=3)"),
        QUANTUM.replace("(name)", '("lightning.qubit")'),
        QUANTUM.replace("@passes.merge_rotations\n", ""),
    ]


def test_julia_changes_go_to_the_callees_the_launches_and_the_module_of_the_failing_method():
    source = (
        "# A comment.\nmodule M\n@noinline far(x) = x\nfunction near(x)\n  x\nend\nother(x) = x\n"
        "function kernel!(x)\n  far(near(x))\nend\nend\n@cuda threads=4 kernel!(x)  # @cuda\n"
    )
    case = case_of({"p.jl": source}, unit="kernel!(::Int64)", user_location=Location("/é x/p.jl", 8))
    found = [each.files["p.jl"].decode() for each in (*julia.inlining(case), julia.optimisation(case)[0])]
    assert found == [
        source.replace("@noinline", "@inline"),
        source.replace("function near", "@noinline function near"),
        source.replace("@cuda threads", "@cuda always_inline=true threads"),
        source.replace("module M\n", "module M\nBase.Experimental.@optlevel 1\n"),
    ]
