import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import crashkit
import report_samples as samples
from crashkit.api import reports
from crashkit.report import markup
from report_samples import HOSTILE, Written
from support import ROOT, assert_one_clear_line, cli, cli_json

LOGS = ROOT / "tests" / "core" / "logs" / "samples"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def of_log(name):
    return crashkit.capture_log(LOGS / name, output="b").bundle


def headings(markdown):
    tokens = PARSER.parse(markdown)
    return [
        tokens[at + 1].content for at, each in enumerate(tokens) if each.tag == "h3" and each.nesting == 1
    ]


def test_the_issue_has_what_every_step_found():
    samples.complete()
    written = Written()
    assert written.report.title == "Failed assertion in algsimp: operand->shape().IsArray()"
    for expected in (
        "```python\nresult = jax.jit(step)(weights)\n```",
        samples.REDUCED_MODULE,
        "xla::Simplifier::HandleAbs\n",
        "The guilty pass is `algsimp`",
        "came with 0.6.2 and is gone in 0.8.0",
        "export XLA_FLAGS=--a",
        "+result = step(weights)",
        "did not help:**\n\n- a barrier: no change",
        "jax: 0.6.2",
        f"crashkit replay {Path(written.report.archive).name}",
    ):
        assert expected in written.markdown
    assert written.report.improvements == ()


@pytest.mark.parametrize(
    ("log", "party", "action", "tracker"),
    [
        ("cases/catalyst-enzyme-constant-argument.log", "compiler", "comment", "PennyLaneAI/catalyst"),
        ("cases/jax-dot-transpose.log", "compiler", "upgrade", "jax-ml/jax"),
        ("cases/jax-nested-dynamic-slice.log", "compiler", None, "openxla/xla"),
        ("cases/jax-tpu-kernel-reshape.log", "unsupported", "file", "jax-ml/jax"),
        ("cases/julia-llvmcall-ghost-argument.log", "compiler", None, "JuliaLang/julia"),
        ("pasted/cudajl-ptxas.log", "compiler", None, "JuliaGPU/CUDA.jl"),
        ("pasted/cudanative-debug.log", "compiler", None, "JuliaLang/julia"),
        ("pasted/gpucompiler-non-bitstype.log", "user", "nothing", None),
        ("cases/jax-branch-on-tracer.log", "user", "nothing", None),
        ("cases/jax-tpu-hbm-overflow.log", "user", "nothing", None),
        ("pasted/ptxas-too-old.log", "environment", "nothing", None),
    ],
)
def test_a_pasted_log_goes_to_whoever_can_mend_it(log, party, action, tracker):
    written = Written(of_log(log))
    report = written.report
    assert (report.fault, report.tracker) == (party, tracker)
    assert action in (None, report.action)
    assert (report.title is None) == (tracker is None)
    assert ("No bug report was drafted" in written.markdown) == (tracker is None)
    assert "llvm-project/issues" not in written.markdown


def test_a_module_that_fails_alone_goes_to_xla_and_a_failure_to_lower_to_jax():
    assert reports.fault(samples.captured()).tracker.name == "openxla/xla"
    assert reports.fault(samples.captured(phase="lower")).tracker.name == "jax-ml/jax"
    assert reports.fault(samples.captured(ir_verdict="passes")).tracker.name == "jax-ml/jax"


@pytest.mark.parametrize(
    ("triple", "tracker"),
    [
        ("x86_64-linux-gnu", "JuliaLang/julia"),
        ("nvptx64-nvidia-cuda", "JuliaGPU/CUDA.jl"),
        ("amdgcn-amd-amdhsa", "JuliaGPU/AMDGPU.jl"),
    ],
)
def test_a_gpu_package_gets_only_the_failures_of_its_own_device(triple, tracker):
    installed = {"packages": {"julia": "1.10.4", "CUDA": "5.4.0", "AMDGPU": "1.0.0"}}
    files = {"ir/input.mlir": f'target triple = "{triple}"\n'}
    bundle = samples.captured(frontend="julia", environment=installed, files=files)
    assert reports.fault(bundle).tracker.name == tracker


def test_catalysts_form_is_filled_in_and_a_known_bug_is_linked():
    written = Written(of_log("cases/catalyst-adjoint-two-expvals.log"))
    assert written.report.title.startswith("[BUG] ")
    assert written.report.title.endswith(": invalid qfunc symbol in adjoint op")
    assert headings(written.markdown)[:5] == [
        *("Issue description", "Expected behavior", "Actual behavior"),
        *("Reproduces how often", "System information"),
    ]
    assert written.report.url == "https://github.com/PennyLaneAI/catalyst/issues/2420"
    assert f"same signature as {written.report.url}" in written.markdown
    assert [each.command for each in written.report.improvements] == ["investigate PROGRAM"]


def test_a_known_bug_in_a_release_that_should_be_without_it_is_filed_anew():
    bundle = of_log("cases/jax-dot-transpose.log")
    bundle = bundle.save(environment=crashkit.crash.Environment(packages={"jax": "99.0"}))
    assert reports.fault(bundle).action == "file"


@pytest.mark.parametrize(
    ("verdict", "action"), [("passes", "upgrade"), ("different", "comment"), ("same", "file")]
)
def test_a_bisection_of_this_program_counts_before_the_corpus(verdict, action):
    bundle = of_log("cases/catalyst-adjoint-two-expvals.log")
    result = {"package": "pennylane-catalyst", "recorded": "0.13.0", "reproduced": True, "versions": {}}
    result["trials"] = [{"version": "0.15.0", "verdict": verdict}]
    samples.put("b", {"bisect.json": {"trials": [], "result": result}})
    assert reports.fault(bundle).action == action


def test_no_upgrade_is_advised_that_was_seen_to_trade_the_crash_for_another():
    bundle = of_log("cases/catalyst-adjoint-two-expvals.log")
    attempt = {
        "summary": "Upgrade",
        "name": "release",
        "release": "0.15.0",
        "outcome": "different",
        "why": "",
    }
    samples.put("b", {"workarounds/workarounds.json": {"tried": [attempt]}})
    assert reports.fault(bundle).action == "comment"


@pytest.mark.parametrize(
    ("fields", "party", "is_drafted"),
    [
        ({"kind": "program-error", "phase": None}, "user", False),
        (
            {"kind": "program-error", "message": "AssertionError: Not equal to tolerance rtol=1"},
            "unknown",
            False,
        ),
        ({"kind": "signal", "phase": None, "ir_verdict": None}, "unknown", False),
        ({"kind": "signal", "signal": "SIGTERM"}, "unknown", False),
        ({"kind": "signal", "phase": "run"}, "compiler", True),
        ({"kind": "timeout", "phase": "run"}, "unknown", False),
        ({"kind": "timeout"}, "compiler", True),
        ({"frontend": "no-such-plugin"}, "compiler", True),
    ],
)
def test_a_report_is_drafted_only_where_something_points_at_the_compiler(fields, party, is_drafted):
    report = Written(samples.captured(**fields)).report
    assert (report.fault, report.title is not None) == (party, is_drafted)


def test_a_users_error_is_explained_with_its_fix():
    written = Written(of_log("cases/jax-branch-on-tracer.log"))
    assert written.markdown.startswith("# Not a compiler bug")
    assert "lax.cond" in written.markdown
    assert "What to do" in written.html


@pytest.mark.parametrize(
    "damage", [b"", b"{", b"[]", b'{"path": "../../../etc/passwd", "before": "/etc/passwd"}']
)
def test_damaged_results_count_as_absent(damage):
    samples.complete()
    for path in Path("b").rglob("*.json"):
        if path.name != "crash.json":
            path.write_bytes(damage)
    written = Written()
    assert "root:" not in written.markdown + written.html
    assert {"reduce BUNDLE --ir", "reduce BUNDLE --source", "bisect BUNDLE"} <= {
        each.command for each in written.report.improvements
    }
    assert "sources/train.py" in written.files


def test_hostile_text_stays_text_in_markdown():
    samples.hostile()
    tokens = PARSER.parse(Written(with_source=True).markdown)
    assert "@octocat" in "".join(each.content for each in tokens if each.type == "fence")
    for each in tokens:
        if each.type == "html_block":
            assert each.content.startswith(("<!--", "<details><summary>", "</details>"))
            assert "octocat" not in each.content
        assert each.type not in ("table_open", "hr", "blockquote_open", "code_block")
        for child in each.children or ():
            assert child.type in ("text", "code_inline", "strong_open", "strong_close")
            assert child.type != "text" or not set(child.content) & set("@#<$|")
            assert child.type != "text" or "GH-7" not in child.content
    assert [each.tag for each in tokens if each.type == "heading_open"].count("h1") == 1


@given(st.text(alphabet="`*_~[]()<>!#@&|\\$:;.-+=\"' \na1", min_size=1))
def test_prose_is_one_paragraph_of_text_and_code(text):
    tokens = PARSER.parse(markup.prose(text))
    assert [each.type for each in tokens] in ([], ["paragraph_open", "inline", "paragraph_close"])
    children = tokens[1].children if tokens else []
    assert {each.type for each in children} <= {"text", "code_inline"}
    shown = "".join(each.content for each in children)
    assert shown.replace("`", "").replace(" ", "") == "".join(text.replace("`", "").split())


def test_hostile_text_stays_one_word_in_a_shell():
    samples.hostile()
    tokens = PARSER.parse(Written(with_source=True).markdown)
    snippets = [each.content for each in tokens if each.info == "sh" and "crashkit" not in each.content]
    assert len(snippets) == 3
    for snippet in snippets:
        subprocess.run(
            ["sh", "-ec", f"python() {{ :; }}; opt() {{ :; }}\n{snippet}"], capture_output=True, check=False
        )
    assert not Path("made").exists()
    (export,) = [each for each in snippets if each.startswith("export")]
    assert shlex.split(export)[1].startswith(f"XLA_FLAGS=--a{HOSTILE[:-6]}")


def test_an_issue_that_is_too_long_loses_the_least_valuable_first():
    program = "".join(f"value_{number} = '{'é' * 70}'\n" for number in range(300))
    module = "".join(f"%{number} = op {'y' * 150}\n" for number in range(390))
    files = {**samples.reduced_module(module), **samples.reduced_program(program), **samples.other_steps()}
    samples.captured(message="Check failed: " + "long " * 5000, frames=["frame " * 50] * 500, files=files)
    written = Written()
    assert len(written.markdown.encode()) <= 65_536
    assert len(written.report.title) <= 256
    assert program in written.markdown
    assert "jax: 0.6.2" in written.markdown
    assert "frame frame" not in written.markdown
    notice = PARSER.parse(written.markdown)[-5].content
    assert notice.startswith("Cut to fit")
    assert "the native stack" in notice
    assert "the reduced module" in notice


def test_the_page_stays_small_for_huge_ir():
    module = "".join(f"%{number} = stablehlo.add %a, %b : tensor<4xf32>\n" for number in range(50_000))
    samples.captured(files={"ir/input.mlir": "// " + "z " * 500_000 + "\n" + module})
    written = Written()
    assert len(written.html) < 150_000
    assert written.files["ir/input.mlir"].endswith(module.encode())


def test_the_command_lists_what_it_sends_and_what_it_does_not():
    samples.captured("my crash", files=samples.reduced_module())
    result = cli("report", "my crash")
    assert result.returncode == 0, result.stderr
    for expected in ("ir/ input.mlir", "--with-source", "crashkit blame 'my crash'", "nothing was uploaded"):
        assert expected in result.stdout
    paths = cli_json("report", "my crash", "-o", "out")
    assert [Path(paths[key]).parent.name for key in ("markdown", "html", "archive")] == ["out"] * 3
    assert_one_clear_line(cli("report", "my crash", "-o", "out/issue.md"), "cannot write")


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-8", "\r"), ("latin-1", "\n")]
)
def test_the_users_line_is_found_however_the_file_was_saved(encoding, newline):
    lines = [f"# coding: {encoding}", "\f", "# /home/marguerite", "\tgr\u00f6\u00dfe = step()"]
    files = {"sources/train.py": newline.join(lines).encode(encoding), **samples.reduced_module()}
    assert "```python\ngr\u00f6\u00dfe = step()\n```" in Written(samples.captured(files=files)).markdown


def test_a_call_stays_one_code_span():
    assert markup.prose("in A::Same(a->b(), c->d()).") == "in `A::Same(a->b(), c->d())`."
