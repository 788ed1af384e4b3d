"""A healthy program behaves as it does without crashkit."""

import fcntl
import os
import pty
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from support import CRASHKIT, cli, wait_for, write


def start(*args, **options):
    return subprocess.Popen([*CRASHKIT, "capture", *args], stdout=subprocess.PIPE, text=True, **options)


def test_a_clean_run_leaves_nothing_behind():
    write("p.py", "import sys; print('out'); print('err', file=sys.stderr)")
    result = cli("capture", "p.py")
    assert (result.returncode, result.stdout, result.stderr) == (0, "out\n", "err\n")
    assert os.listdir() == ["p.py"]


@pytest.mark.parametrize(
    "form", [["p.py"], ["-m", "p"], ["--", "python", "p.py"], ["--", "python", "-I", "p.py"]]
)
def test_arguments_reach_the_program_untouched(form):
    write("p.py", "import sys; print(sys.argv[1:], __name__)")
    arguments = ["-o", "x", "--help", "--", "two words", "", "--timeout", "$HOME"]
    assert cli("capture", *form, *arguments).stdout == f"{arguments} __main__\n"


def test_the_program_sees_the_same_interpreter_state():
    write(
        "p.py",
        "import sys; print(sys.argv, sys.path, __file__, sys.flags, sys.excepthook is sys.__excepthook__)",
    )
    bare = subprocess.run([sys.executable, "p.py"], capture_output=True, text=True, check=True)
    assert cli("capture", "p.py").stdout == bare.stdout


def test_the_probe_imports_nothing_that_clashes_with_an_embedded_openssl():
    write("p.py", "import sys; print(sorted({'ssl', 'hashlib', '_hashlib', 'jax'} & set(sys.modules)))")
    assert cli("capture", "p.py").stdout == "[]\n"


def test_the_users_own_sitecustomize_still_runs():
    write("site/sitecustomize.py", "print('customised')")
    write(
        "p.py", "import sitecustomize, os; print(os.path.basename(os.path.dirname(sitecustomize.__file__)))"
    )
    result = cli("capture", "p.py", env={"PYTHONPATH": "site"})
    assert result.stdout.splitlines()[-2:] == ["customised", "site"]


def test_input_and_output_flow_while_it_runs():
    write("p.py", "print('name?', flush=True); print('hello', input(), flush=True); input()")
    with start("p.py", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "name?\n"
        process.stdin.write("you\n")
        process.stdin.flush()
        assert process.stdout.readline() == "hello you\n"
        process.communicate("\n")
    assert process.returncode == 0


def test_output_to_one_place_keeps_its_order():
    write("p.py", "import os\nfor n in range(500): os.write(1 + n % 2, b'%d ' % n)")
    with start("p.py", stderr=subprocess.STDOUT) as process:
        assert process.stdout.read().split() == [str(n) for n in range(500)]


def test_a_terminal_stays_a_terminal():
    write(
        "p.py", "import os; print([os.isatty(n) for n in range(3)], tuple(os.get_terminal_size(1)), input())"
    )
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    os.write(controller, b"typed\n")
    subprocess.run(
        [*CRASHKIT, "capture", "p.py"], stdin=terminal, stdout=terminal, stderr=terminal, check=True
    )
    assert os.read(controller, 4096) == b"typed\r\n[True, True, True] (97, 31) typed\r\n"


COUNTS_INTERRUPTS = """
    import signal, time
    seen = []
    signal.signal(signal.SIGINT, lambda *_: seen.append(1))
    print("ready", flush=True)
    while not seen:
        time.sleep(0.01)
    time.sleep(1)
    print(len(seen))
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to crashkit", "to the group, as Ctrl-C"])
def test_an_interrupt_reaches_the_program_once(send):
    write("p.py", COUNTS_INTERRUPTS)
    with start("p.py", start_new_session=True) as process:
        process.stdout.readline()
        wait_for(
            lambda: len(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()) == 2
        )
        send(process.pid, signal.SIGINT)
        assert process.stdout.read() == "1\n"
    assert process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_being_stopped_is_not_a_crash(number):
    write("p.py", "import time; time.sleep(0.3); print('ready', flush=True); time.sleep(60)")
    with start("p.py", start_new_session=True, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        os.killpg(process.pid, number)
    assert process.returncode == 128 + number
    assert os.listdir() == ["p.py"]


@pytest.mark.parametrize(("program", "status"), [(["--", "yes"], 141), (["-c", "while 1: print()"], 1)])
def test_a_reader_that_leaves_ends_the_program(program, status):
    with start(*program, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(60) == status
    assert os.listdir() == []


def test_a_background_process_neither_holds_crashkit_up_nor_loses_its_output():
    script = "(while [ ! -e go ]; do sleep 0.05; done; echo late) & echo early"
    with start("--", "sh", "-c", script) as process:
        assert process.wait(60) == 0
        Path("go").touch()
        assert process.stdout.read() == "early\nlate\n"


def test_other_descriptors_are_inherited():
    write("p.py", "import sys; print(open(sys.argv[1]).read())")
    command = ["bash", "-c", '"$@" <(echo piped)', "bash", *CRASHKIT, "capture", "p.py"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "piped\n\n"


@pytest.mark.usefixtures("toy")
def test_a_compiler_error_that_the_program_survives_is_no_crash():
    write(
        "p.py",
        """
        import toyc, traceback
        try:
            toyc.compile("reject fast path")
        except toyc.ToyError:
            traceback.print_exc()
        """,
    )
    assert cli("capture", "p.py").returncode == 0
    assert os.listdir() == ["p.py"]


@pytest.mark.usefixtures("toy")
def test_disk_use_does_not_grow_with_compilations_or_survived_errors():
    write(
        "p.py",
        """
        import contextlib, pathlib, toyc
        for rounds in (50, 500):
            for index in range(rounds):
                toyc.compile(f"add {index}")
                with contextlib.suppress(toyc.ToyError):
                    toyc.compile(f"reject {index}")
            print(len(list(pathlib.Path("b").rglob("*"))))
        """,
    )
    few, many = cli("capture", "-o", "b", "p.py").stdout.split()
    assert few == many
