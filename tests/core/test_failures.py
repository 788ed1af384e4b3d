"""Whatever way a program dies, the bundle holds the module that failed."""

import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

import support
from crashkit.run import environments
from support import capture, cli, failing_module, line_of, wait_for, write

pytestmark = pytest.mark.usefixtures("toy")


def busy_program(last):
    return write(
        "p.py",
        f"""
        import toyc
        for index in range(300):
            toyc.compile(f"add {{index}}", f"healthy{{index}}")
        toyc.compile({last!r}, "guilty")
        """,
    )


@pytest.mark.parametrize(
    ("module", "options", "status", "kind", "signal_name", "needle"),
    [
        ("reject no loops", [], 1, "unsupported", None, "no loops"),
        ("assert a < b", [], 134, "assertion", "SIGABRT", "a < b"),
        ("segfault", [], 139, "signal", "SIGSEGV", "Segmentation fault"),
        ("hang", ["--timeout", "4"], 124, "timeout", None, "time limit of 4 s"),
        ("allocate 4000", ["--memory", "200M"], None, "out-of-memory", None, "memory limit of 200 MiB"),
    ],
)
def test_the_module_and_the_line_are_kept(module, options, status, kind, signal_name, needle):
    busy_program(module)
    result, crash = capture(*options, "p.py")
    assert result.returncode in ([status] if status else [1, 137])
    assert (crash["frontend"], crash["kind"], crash["phase"]) == ("toy", kind, "compile")
    assert (crash["signal"], crash["unit"]) == (signal_name, "guilty")
    assert needle in crash["message"]
    assert failing_module() == module
    assert crash["user_location"]["line"] == line_of("p.py", "guilty")
    assert crash["python_stack"]
    assert support.cli_json("replay", "b")["verdict"] == "same"


def test_a_kill_from_outside_keeps_the_module():
    write("p.py", "import os, toyc; print(os.getpid(), flush=True); toyc.compile('hang', 'guilty')")
    command = [*support.CRASHKIT, "capture", "-o", "b", "p.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        pid = int(process.stdout.readline())
        wait_for(lambda: any(path.read_bytes().startswith(b"{") for path in Path("b").rglob("activity-0")))
        os.kill(pid, signal.SIGKILL)
    assert process.returncode == 137
    assert (support.record()["signal"], failing_module()) == ("SIGKILL", "hang")


WAYS_TO_START = {
    "thread": "import threading; t = threading.Thread(target=work); t.start(); t.join()",
    "thread pool": "import concurrent.futures as f; f.ThreadPoolExecutor().submit(work).result()",
    "fork": "import multiprocessing as m; p = m.get_context('fork').Process(target=work); p.start(); p.join()",
    "spawned pool": "import concurrent.futures as f, multiprocessing as m; "
    "f.ProcessPoolExecutor(1, m.get_context('spawn')).submit(work).result()",
    "silenced child": "import subprocess, sys; "
    "subprocess.run([sys.executable, '-c', 'import p; p.work()'], capture_output=True, check=True)",
}


@pytest.mark.parametrize("module", ["reject it", "assert it"])
@pytest.mark.parametrize("way", WAYS_TO_START)
def test_threads_and_children_are_followed(way, module):
    write(
        "p.py",
        f"""
        import toyc
        def work():
            toyc.compile({module!r}, "guilty")
        if __name__ == "__main__":
            toyc.compile("add 1")
            {WAYS_TO_START[way]}
            toyc.compile("add 2")
        """,
    )
    _, crash = capture("p.py")
    assert crash["kind"] == {"reject it": "unsupported", "assert it": "assertion"}[module]
    assert (failing_module(), crash["user_location"]["line"]) == (module, 3)
    assert crash["other_failures"] == []
    assert crash["program"]["arguments"] == ["p.py"]


def test_the_crashing_thread_is_blamed_and_not_one_that_compiles_beside_it():
    write(
        "p.py",
        """
        import threading, time, toyc
        threading.Thread(target=toyc.compile, args=("hang", "innocent"), daemon=True).start()
        time.sleep(0.2)
        toyc.compile("segfault", "guilty")
        """,
    )
    assert capture("p.py")[1]["unit"] == "guilty"


@pytest.mark.parametrize(
    "form",
    [
        ["-m", "p"],
        ["python", "p.py"],
        ["--", "sh", "-c", "python p.py"],
        ["--", "python", "-I", "p.py"],
        ["--", "python", "-E", "-m", "p"],
        ["--", "env", "PYTHONPATH=elsewhere", "python", "p.py"],
    ],
    ids=" ".join,
)
def test_any_command_that_starts_python_is_followed(form):
    write("p.py", "import toyc; toyc.compile('assert it')")
    result, _ = capture(*form)
    assert (result.returncode, failing_module()) == (134, "assert it")
    assert support.cli_json("replay", "--program", "b")["verdict"] == "same"


def test_where_no_probe_gets_in_the_log_is_read_and_the_bundle_says_so():
    write("p.py", "import toyc; toyc.compile('assert it')")
    _, crash = capture("--", "sh", "-c", "PYTHONPATH= python p.py")
    assert (crash["kind"], crash["ir"]) == ("assertion", [])
    assert "log alone" in crash["notes"][0]


def test_pytest_failures_are_captured_and_expected_ones_are_not():
    write(
        "test_p.py",
        """
        import pytest, toyc
        def test_raises():
            with pytest.raises(toyc.ToyError):
                toyc.compile("reject expected")
        @pytest.mark.xfail
        def test_xfail():
            toyc.compile("reject known")
        def test_first():
            toyc.compile("reject first")
        def test_second():
            toyc.compile("reject second")
        """,
    )
    _, crash = capture("pytest", "-q")
    assert failing_module() == "reject first"
    assert [each["message"] for each in crash["other_failures"]] == ["second"]
    # The copy in the bundle is not collected beside the original.
    assert cli("capture", "-m", "pytest", "-k", "raises or xfail").returncode == 0
    assert not Path("crashes").exists()


def test_an_assertion_that_pytest_swallowed_is_recovered():
    write("test_p.py", "import toyc\ndef test_it():\n    toyc.compile('assert swallowed')")
    _, crash = capture("--no-check", "pytest")
    assert (crash["kind"], crash["user_location"]["line"]) == ("assertion", 3)
    assert "swallowed" in crash["message"]


@pytest.mark.parametrize(
    ("ending", "kind", "has_module"),
    [
        ("    raise RuntimeError('training failed') from error", "unsupported", True),
        ("    sys.exit(3)", "unsupported", True),
        ("    toyc.compile('add 1')\n{}['key']", "program-error", False),
        ("    time.sleep(0.2); toyc.compile('add 1')\nsys.exit(3)", "program-error", False),
    ],
    ids=["wrapped", "gives up", "survives, then raises", "survives, then exits"],
)
def test_a_caught_error_is_blamed_only_if_the_program_did_not_get_over_it(ending, kind, has_module):
    write(
        "p.py",
        f"import sys, time, toyc\ntry:\n    toyc.compile('reject it')\nexcept Exception as error:\n{ending}",
    )
    _, crash = capture("p.py")
    assert (crash["kind"], bool(crash["ir"])) == (kind, has_module)


def test_a_segfault_in_other_code_blames_no_module():
    write("p.py", "import ctypes, toyc; toyc.compile('add 1'); ctypes.string_at(1)")
    _, crash = capture("p.py")
    assert (crash["kind"], crash["phase"], crash["ir"]) == ("signal", None, [])
    assert any("ffi_call" in frame for frame in crash["frames"])


def test_a_program_without_a_framework_has_no_frontend():
    write("p.py", "def f():\n    return 1 / 0\nf()")
    result, crash = capture("p.py")
    assert (result.returncode, crash["frontend"], crash["kind"]) == (1, None, "program-error")
    assert (crash["message"], crash["user_location"]["line"]) == ("ZeroDivisionError: division by zero", 2)


def test_the_exit_status_is_the_programs():
    result, crash = capture("--", "sh", "-c", "exit 42")
    assert (result.returncode, crash["run"]["status"], crash["kind"]) == (42, 42, "program-error")


def test_the_traceback_shows_nothing_of_the_probe(toy):
    write("p.py", "import toyc; toyc.compile('reject it')")
    bare = subprocess.run([toy, "p.py"], capture_output=True, text=True, check=False)
    capture("p.py")
    assert Path("b/stderr.log").read_text() == bare.stderr


def test_a_crash_whose_handler_cannot_get_the_gil_still_ends_with_its_signal():
    write(
        "p.py",
        """
        import ctypes
        libc, thread = ctypes.PyDLL(None), ctypes.c_void_p()
        libc.pthread_create(ctypes.byref(thread), None, ctypes.c_void_p(8), None)
        libc.pthread_join(thread, None)
        """,
    )
    result, crash = capture("p.py")
    assert (result.returncode, crash["signal"]) == (139, "SIGSEGV")


def test_local_modules_are_bundled_and_data_is_not():
    write("src/pkg/__init__.py", "")
    write("src/pkg/model.py", "import toyc\ndef fit():\n    toyc.compile('segfault')")
    write("src/pkg/unused.py", "")
    write("data.csv", "1,2")
    write("p.py", "from pkg import model; model.fit()")
    _, crash = capture("p.py", env={"PYTHONPATH": "src"})
    assert crash["program"]["files"] == ["p.py", "src/pkg/__init__.py", "src/pkg/model.py"]
    assert Path("b/sources/src/pkg/model.py").read_text() == Path("src/pkg/model.py").read_text()
    assert crash["user_location"]["function"] == "fit"


SPAWNS_A_TREE = """
    import subprocess, sys, time
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    orphan = subprocess.run(["sh", "-c", "setsid sleep 600 >/dev/null 2>&1 & echo $!"], capture_output=True)
    print(child.pid, int(orphan.stdout), flush=True)
    subprocess.run([sys.executable, "-c", sys.argv[1]])
    time.sleep(600)
"""


@pytest.mark.parametrize(
    ("limit", "work", "kind"),
    [
        (["--timeout", "3"], "pass", "timeout"),
        (["--memory", "150M"], "[b'x' * 2**20 for _ in range(3000)]", "out-of-memory"),
    ],
)
def test_a_limit_ends_the_whole_tree(limit, work, kind):
    write("p.py", SPAWNS_A_TREE)
    result, crash = capture(*limit, "p.py", work)
    assert crash["kind"] == kind
    pids = [int(word) for word in result.stdout.split()]
    assert len(pids) == 2
    for pid in pids:
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_worker_that_crashes_is_the_failure_and_the_hang_after_it_comes_second():
    write(
        "p.py",
        """
        import multiprocessing, toyc
        multiprocessing.get_context("fork").Pool(1).apply(toyc.compile, ("assert it",))
        """,
    )
    result, crash = capture("--timeout", "4", "p.py")
    assert (result.returncode, crash["kind"]) == (124, "assertion")
    assert [each["kind"] for each in crash["other_failures"]] == ["timeout"]


def test_core_dumps_are_off():
    script = 'ulimit -Sc "$(ulimit -Hc)"; "$@"'
    command = ["sh", "-c", script, "sh", *support.CRASHKIT, "capture", "--", "sh", "-c", "ulimit -c"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "0\n"


@pytest.mark.parametrize("release", ["3.8", "3.13"])
def test_the_probe_runs_on_old_and_new_pythons(release, toy_site):
    python = environments.ensure(environments.Pins.of([], f"=={release}.*")).python
    write("p.py", "import toyc; toyc.compile('add 1'); toyc.compile('segfault', 'guilty')")
    _, crash = capture("--python", python, "p.py", "word", env={"PYTHONPATH": str(toy_site)})
    assert crash["environment"]["interpreter"]["version"].startswith(release)
    assert (crash["unit"], crash["ir_verdict"], crash["notes"]) == ("guilty", "same", [])
    assert crash["frames"]
    assert crash["program"]["arguments"] == ["p.py", "word"]


def test_a_program_that_is_installed_still_has_a_line():
    write("lib/site-packages/app/__init__.py", "")
    write("lib/site-packages/app/__main__.py", "from app import model\nmodel.fit()")
    write("lib/site-packages/app/model.py", "import toyc\ndef fit():\n    toyc.compile('assert it')")
    _, crash = capture("--no-check", "-m", "app", env={"PYTHONPATH": "lib/site-packages"})
    assert (crash["user_location"]["function"], crash["user_location"]["line"]) == ("fit", 3)
