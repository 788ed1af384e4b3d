"""Each format beside a sample. The samples are written for these tests; names and numbers are invented."""

import textwrap

import pytest
from corpus import failures, only, place

from crashkit.evidence.pasted import findings_in

HEAD = 'Traceback (most recent call last):\n  File "/work/fit.py", line 7, in <module>\n    step(x)\n'
XLA = f"{HEAD}jaxlib.xla_extension.XlaRuntimeError: "
IN_JAX = f'{HEAD}  File "/v/site-packages/jax/_src/lax/lax.py", line 90, in rule\n    raise error\n'

FORMATS = {
    "tsl status check": (
        "2025-01-02 03:04:05.000006: F external/xla/xla/service/cse.cc:58] "
        "Non-OK-status: root->Accept(this)\n"
        "Status: INTERNAL: RET_CHECK failure (external/xla/xla/hlo/ir/graph.cc:16) a == b\n",
        {
            "kind": "assertion",
            "message": "RET_CHECK failure: a == b",
            "compiler": "graph.cc:16",
            "frontend": "jax",
        },
    ),
    "check and every witness of the abort": (
        "F0102 03:04:05.000006  77 pool.cc:12] Check failed: size > 0 (0 vs. 0)\n"
        "Fatal Python error: Aborted\n\nCurrent thread 0x01 (most recent call first):\n"
        '  File "/work/a.py", line 3 in f\n'
        "run.sh: line 4:  9001 Aborted                 (core dumped) python a.py\n"
        "Error: Process completed with exit code 134.\n",
        {"kind": "assertion", "signal": "SIGABRT", "user": "a.py:3", "frontend": None},
    ),
    "absl signal": (
        "*** SIGSEGV (@0x8), see go/x received by PID 9 (TID 9) on cpu 1; stack trace: ***\n"
        "PC: @     0x7f0000000010  (unknown)  xla::Fuser::Visit()\n"
        "    @     0x7f0000000020        928  (unknown)\n    @     0x7f0000000030         64  xla::Fuser::Run()\n",
        {"kind": "signal", "signal": "SIGSEGV", "top": "xla::Fuser::Visit()", "frontend": "jax"},
    ),
    "old verifier": (
        f"{HEAD}RuntimeError: Invalid argument: Binary op add with different element types: f32[] and f64[].\n\n"
        "Failed after cse\n",
        {"kind": "verifier", "pass": "cse", "frontend": "jax", "user": "fit.py:7"},
    ),
    "old out of memory": (
        f"{HEAD}RuntimeError: Resource exhausted: Out of memory while trying to allocate 4096 bytes.\n",
        {"kind": "out-of-memory", "frontend": "jax"},
    ),
    "shared memory": (
        f"{XLA}RESOURCE_EXHAUSTED: Shared memory size limit exceeded: requested 9, available: 8\n",
        {"kind": "out-of-memory"},
    ),
    "cudnn mismatch": (
        "E0102 03:04:05.000006 7 cuda_dnn.cc:4] "
        "Loaded runtime CuDNN library: 9.1.0 but source was compiled with: 9.8.0.\n"
        f"{XLA}FAILED_PRECONDITION: DNN library initialization failed. Look at the errors above for more details.\n",
        {"kind": "environment", "user": "fit.py:7", "frontend": "jax", "has": "9.1.0"},
    ),
    "old driver": (
        f"{HEAD}RuntimeError: CUDA error: CUDA driver version is insufficient for CUDA runtime version\n",
        {"kind": "environment", "frontend": None},
    ),
    "donated buffer": (
        f"{XLA}INVALID_ARGUMENT: Buffer has been deleted or donated.\n",
        {"kind": "user-error"},
    ),
    "pallas primitive": (
        f"{HEAD}NotImplementedError: Unimplemented primitive in Pallas TPU lowering: sort. Please file an issue.\n",
        {
            "kind": "unsupported",
            "frontend": "jax",
            "message": "Unimplemented primitive in Pallas TPU lowering: sort",
        },
    ),
    "pallas wrapper": (
        f"{HEAD}jax._src.pallas.mosaic.lowering.LoweringException: Exception while lowering eqn:\n"
        "  a:f32[8] = cumsum b\nWith context:\n  ctx\nException: Only rank 2 is implemented, rank 1 is not supported\n",
        {"kind": "unsupported", "has": "Only rank 2"},
    ),
    "triton pass": (
        """loc("/work/kernel.py":12:8): error: 'tt.dot' op operands differ\n"""
        f"{HEAD}RuntimeError: PassManager::run failed\n",
        {"kind": "verifier", "user": "kernel.py:12", "message": "'tt.dot' op operands differ"},
    ),
    "triton front end": (
        f"{HEAD}triton.compiler.errors.CompilationError: at 3:4:\ndef add(x):\n    y = z\n        ^\nNameError('z')\n",
        {"kind": "user-error", "has": "NameError"},
    ),
    "ptxas": (
        "ptxas /tmp/k.ptx, line 9; error   : Unknown symbol 'scale'\n"
        "ptxas fatal   : Ptx assembly aborted due to errors\n",
        {"kind": "internal-error", "message": "ptxas: Unknown symbol 'scale'"},
    ),
    "llvm verifier": (
        "Instruction does not dominate all uses!\n  %a = add i32 %b, 1\n  ret i32 %a\n"
        "LLVM ERROR: Broken module found, compilation aborted!\n",
        {"kind": "verifier", "has": "does not dominate", "signal": "SIGABRT"},
    ),
    "llvm verifier with a message that no rule lists": (
        "Atomic load cannot have Release ordering!\n  %v = load atomic i32, ptr %p release\n"
        "LLVM ERROR: Broken function found, compilation aborted!\n",
        {"kind": "verifier", "has": "Atomic load"},
    ),
    "llvm unreachable": (
        "Unknown vector width\nUNREACHABLE executed at /src/Lower.cpp:88!\n",
        {"kind": "assertion", "has": "Unknown vector width", "compiler": "Lower.cpp:88"},
    ),
    "glibc assertion": (
        "opt: /src/Pool.cpp:31: void Pool::take(int): Assertion `n > 0' failed.\n",
        {"message": "Assertion `n > 0' failed.", "compiler": "Pool.cpp:31", "signal": "SIGABRT"},
    ),
    "musl assertion": (
        "Assertion failed: n > 0 (src/pool.c: take: 31)\n",
        {"kind": "assertion", "compiler": "pool.c:31"},
    ),
    "glibc heap": (
        "free(): invalid pointer\nAborted (core dumped)\n",
        {"kind": "signal", "has": "free(): invalid"},
    ),
    "macos heap": (
        "python(71,0x1f) malloc: *** error for object 0x60: pointer being freed was not allocated\n",
        {"kind": "signal", "signal": "SIGABRT"},
    ),
    "gdb": (
        'Thread 3 "python" received signal SIGSEGV, Segmentation fault.\n(gdb) bt\n'
        "#0  walk (node=0x0, depth=2) at graph.cc:40\n"
        "#1  0x00007fff00000010 in xla::Walk(int) ()\n   from /v/site-packages/jaxlib/xla_extension.so\n",
        {"kind": "signal", "top": "walk at graph.cc:40", "frontend": "jax"},
    ),
    "lldb": (
        "* thread #1, stop reason = EXC_BAD_ACCESS (code=1, address=0x0)\n"
        "    frame #0: 0x0000000100000010 libjax.dylib`xla::Walk(int) + 24\n(lldb) bt\n"
        "* thread #1, stop reason = EXC_BAD_ACCESS (code=1, address=0x0)\n"
        "  * frame #0: 0x0000000100000010 libjax.dylib`xla::Walk(int) + 24\n"
        "    frame #1: 0x0000000100000020 libjax.dylib`xla::Run() at run.cc:5:3\n",
        {"signal": "SIGSEGV", "frames": ("xla::Walk(int)", "xla::Run() at run.cc:5")},
    ),
    "ipython 7": (
        "TracerArrayConversionError                Traceback (most recent call last)\n"
        "<ipython-input-4-ab12> in <module>\n      1 x = 1\n----> 2 f(x)\n\n"
        "TracerArrayConversionError: The numpy.ndarray conversion method was called on a tracer\n",
        {"kind": "user-error", "user": "<ipython-input-4-ab12>:2", "frontend": "jax"},
    ),
    "rich": (
        f"╭{' Traceback (most recent call last) ':─^58}╮\n│ {'/work/fit.py:7 in main':57}│\n"
        f"│ {'❱  7 step(x)':57}│\n╰{'─' * 58}╯\n"
        "XlaRuntimeError: UNIMPLEMENTED: the reduction of a complex \nwindow has no kernel\n",
        {
            "kind": "unsupported",
            "user": "fit.py:7",
            "message": "the reduction of a complex window has no kernel",
        },
    ),
    "pytest short": (
        "____ test_sum ____\ntest_sum.py:4: in test_sum\n    assert total() == 3\nE   assert 2 == 3\n"
        "==== short test summary info ====\nFAILED test_sum.py::test_sum - assert 2 == 3\n",
        {"kind": "program-error", "user": "test_sum.py:4", "message": "AssertionError: assert 2 == 3"},
    ),
    "ray": (
        f"{HEAD}ray.exceptions.RayTaskError(XlaRuntimeError): ray::train() (pid=4, ip=10.0.0.1)\n"
        '  File "/work/task.py", line 9, in train\n    step(x)\n'
        "jaxlib.xla_extension.XlaRuntimeError: UNIMPLEMENTED: no such kernel\n",
        {"kind": "unsupported", "user": "task.py:9"},
    ),
    "misuse that JAX raised": (f"{IN_JAX}TypeError: mul got incompatible shapes\n", {"kind": "user-error"}),
    "the program's own exception": (
        f"{HEAD}TypeError: mul got incompatible shapes\n",
        {"kind": "program-error"},
    ),
    "lightning": (
        "RuntimeError: [/src/State.hpp][Line:70][Method:apply]: Error in PennyLane Lightning: Invalid wire\n",
        {"frontend": "catalyst", "compiler": "State.hpp:70", "message": "Invalid wire"},
    ),
    "shell": ("step 3\nSegmentation fault: 11\n", {"kind": "signal", "signal": "SIGSEGV"}),
    "killed, for all the log says not for memory": (
        "step 3\nKilled\n",
        {"kind": "signal", "signal": "SIGKILL"},
    ),
    "slurm": (
        "slurmstepd: error: Detected 1 oom_kill event in StepId=5.0.\nsrun: error: n1: task 0: Killed\n",
        {"kind": "out-of-memory"},
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format(name):
    log, expected = FORMATS[name]
    failure = only(log)
    found = {
        **{field: getattr(failure, field) for field in ("kind", "message", "frontend", "signal", "frames")},
        "compiler": place(failure.compiler_location),
        "user": place(failure.user_location),
        "pass": failure.pass_,
        "top": next(iter(failure.frames), None),
        "has": expected.get("has") if expected.get("has", "") in failure.message else failure.message,
    }
    assert failure.recognised
    assert {key: found[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (
            "building\nerror: first\nfatal: the widget compiler gave up\nbye\n",
            "fatal: the widget compiler gave up",
        ),
        ("thread 'main' panicked at src/lib.rs:3:5\n", "thread 'main' panicked at src/lib.rs:3:5"),
        ("main.c:3:9: error: expected ';'\n", "main.c:3:9: error: expected ';'"),
        (HEAD, "A Python traceback that stops before its exception"),
    ],
)
def test_an_unknown_format_keeps_its_last_error_line(log, message):
    failure = only(log)
    assert (failure.recognised, failure.kind, failure.message) == (False, "program-error", message)


@pytest.mark.parametrize(
    "log",
    [
        "E0102 03:04:05.000006 7 cuda_blas.cc:14] Unable to register cuBLAS factory: already registered\n",
        "W0102 03:04:05.000006 7 bfc_allocator.cc:48] Allocator ran out of memory trying to allocate 1GiB\n",
        "validation error: 0.31\nMean Squared Error: 2.5e-3\n12 passed, 0 failed\nErrors: 0\n",
        "/work/a.py:3: UserWarning: Error: falling back\n  warn(text)\n",
        f"Exception ignored in: <function close at 0x1>\n{HEAD}OSError: closed\n",
        f"{HEAD}KeyboardInterrupt\n",
        "the job was killed last week, and aborted\n",
        "*** SIGTERM received by PID 9 (TID 9) on cpu 1 from PID 1; stack trace: ***\n",
    ],
)
def test_what_only_looks_like_a_failure(log):
    assert failures(log) == ()


def test_a_parent_that_reports_its_childs_death_is_no_second_failure():
    child = "LLVM ERROR: out of registers\n"
    parent = f"{HEAD}subprocess.CalledProcessError: Command 'cc' died with <Signals.SIGABRT: 6>.\n"
    assert only(child + parent).message == only(parent + child).message == child.strip()


def test_versions_from_reports_listings_and_prose():
    log = """
        jax:    0.4.30
        jaxlib                    0.4.29+cuda12
        Name: PennyLane
        Version: 0.41.1
        It needs numpy>=1.20, and I have scipy==1.13.0, Python 3.11.7 and Catalyst v0.11.0.
        """
    environment = findings_in([textwrap.dedent(log)]).environment
    assert environment.interpreter.version == "3.11.7"
    assert environment.packages == {
        "jax": "0.4.30",
        "jaxlib": "0.4.29",
        "scipy": "1.13.0",
        "pennylane": "0.41.1",
        "pennylane-catalyst": "0.11.0",
    }
