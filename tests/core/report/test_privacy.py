import ast
import base64
import gzip
import json
import os
import socket
import struct
import subprocess
from pathlib import Path

import pytest

import crashkit
import report_samples as samples
from crashkit.report.contents import without_context
from crashkit.report.privacy.constants import without_constants_in_ir
from report_samples import Written

TOKEN = "ghp_" + "a1B2c3D4" * 4 + "e5F6"
NUMBERS = ", ".join(f"7.{number:03}1" for number in range(40))
HEX = struct.pack("<40f", *range(7, 47)).hex().upper()


def field(number, content):
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


def as_user(monkeypatch, user, host="gpu-node-17.lab.invalid"):
    monkeypatch.setenv("HOME", f"/nfs/people/{user}")
    monkeypatch.setenv("USER", user)
    monkeypatch.setattr(socket, "gethostname", lambda: host)


def test_this_machines_home_user_and_host_are_masked_everywhere(monkeypatch):
    as_user(monkeypatch, "okonkwo")
    root = "/nfs/people/okonkwo/model"
    files = {
        "stderr.log": "Okonkwo on gpu-node-17 (gpu-node-17.lab.invalid)\n",
        "ir/input.mlir": f'#loc = loc("{root}/train.py":4:0)\n',
        "sources/train.py": "# by okonkwo\nimport okonkwo_tools\n\nokonkwo_tools.run()\n",
        "sources/okonkwo_tools.py": "def run():\n    print('ran')\n",
        "dump/module.gpu-node-17.txt": "HloModule m\n",
    }
    program = {"root": root, "files": ["train.py", "okonkwo_tools.py"], "arguments": [f"{root}/train.py"]}
    written = Written(samples.captured(root=root, files=files, program=program, frontend=None))
    assert (
        written.places_of("okonkwo")
        == written.places_of("gpu-node-17")
        == written.places_of("lab.invalid")
        == []
    )
    assert written.files["ir/input.mlir"] == b'#loc = loc("/nfs/people/xxxxxxx/model/train.py":4:0)\n'
    assert (
        crashkit.replay(written.report.archive, python="python", trust=True, program=True).verdict == "passes"
    )


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ('File "/home/priyanka/a.py"; owner priyanka', "priyanka"),
        ("/Users/j.doe/a.py", "j.doe"),
        ("/home/bo/a.py", "/bo/"),
        (r"C:\Users\Ana Maria\a.py", "Ana Maria"),
        (r'"C:\\Users\\tomasz\\a.py"', "tomasz"),
        ("/mnt/c/Users/tomasz/a.py", "tomasz"),
        ("/root/a.py", "/root"),
        ("/gpfs/g7/chen/.julia/packages/CUDA/x.jl", "chen"),
        ("/tmp/pytest-of-priyanka/pytest-1", "priyanka"),
        ("(venv) priyanka@turing-4:~/model$ python a.py", "turing-4"),
        ("[priyanka@login3 model]$ python a.py", "priyanka"),
        ("uname_result(system='Linux', node='t1v-n-5ab', release='5')", "t1v-n-5ab"),
        ("Running on machine: t1v-n-5ab-w-0", "t1v-n-5ab"),
        ("mail p.rao@physics.example.edu", "p.rao"),
        ("/home/jos\u00e9fa/a.py", "jos"),
        (f"using {TOKEN}", TOKEN[4:]),
        ("postgres://db:s3cr3t-pw@db.invalid/x", "s3cr3t-pw"),
        ("python a.py --api-key 9f8e7d6c5b4a3210", "9f8e7d6c5b4a3210"),
        ("export WANDB_API_KEY=abcdefabcdefabcdef", "abcdefabcdef"),
        ("{'password': 'tr0ub4dor'}", "tr0ub4dor"),
        (
            "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEAq7\nZZk3ud8Hs1==\n-----END RSA PRIVATE KEY-----",
            "ZZk3ud8",
        ),
    ],
)
def test_what_a_log_from_another_machine_gives_away_is_masked(text, private):
    samples.captured(frames=[], files={"stderr.log": f"{text}\nCheck failed\n"}, root="/work")
    written = Written()
    assert written.places_of(private) == []
    assert len(written.files["stderr.log"]) == len(text.encode()) + len("\nCheck failed\n")


@pytest.mark.parametrize(
    "encode", [lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())]
)
def test_a_log_in_another_form_is_masked_too(encode):
    Path("log").write_bytes(
        encode(
            'Traceback (most recent call last):\r\n  File "/home/priyanka/a.py", line 1\r\nKeyError: 1\r\n'
        )
    )
    written = Written(crashkit.capture_log("log", output="b").bundle)
    assert b"/home/xxxxxxxx/a.py" in written.files["given.log"]


@pytest.mark.parametrize("user", ["root", "test", "jax", "julia", "max", "dot", "negate"])
def test_a_name_that_is_also_a_word_is_masked_only_as_a_name(monkeypatch, user):
    as_user(monkeypatch, user, host="main")
    program = "import jax\n\n@jax.jit\ndef test(root):\n    return max(root.dot(root))  # julia\n"
    log = f"the root of test_a in jax/_src failed: dot max negate main\n/home/{user}/a.py USER={user}\n"
    written = Written(samples.captured(files={"sources/train.py": program, "stderr.log": log}))
    mask = "x" * len(user)
    assert written.files["sources/train.py"].decode() == program
    assert written.files["ir/input.mlir"].decode() == samples.MODULE
    assert written.files["stderr.log"].decode() == f"{log.splitlines()[0]}\n/home/{mask}/a.py USER={mask}\n"


def test_secrets_in_source_are_masked_there_and_in_logs_and_the_program_stays_valid(monkeypatch):
    monkeypatch.setenv("LAB_SERVICE_TOKEN", "plainlettersonly")
    harmless = 'pad_token = "<pad>"\ntokenizer = "gpt2-large-v1"\n'
    harmless += 'hf_model_config_v2_large = 1\nkey = "layer_1_weights"\n'
    secret = (
        'API_KEY: str = "k3y-0f-the-l4b"\nlogin(password="hunter2")\nenv["HF_TOKEN"] = \'abcDEFghiJKL\'\n'
    )
    log = "k3y-0f-the-l4b hunter2 plainlettersonly\n"
    written = Written(samples.captured(files={"sources/train.py": harmless + secret, "stderr.log": log}))
    for each in (*log.split(), "abcDEFghiJKL"):
        assert written.places_of(each) == []
    source = written.files["sources/train.py"].decode()
    assert source.startswith(harmless)
    assert len(ast.parse(source).body) == 7


def test_binary_files_and_payloads_keep_their_length_and_their_structure():
    def contents(user, token):
        path = f"/home/{user}".encode()
        bytecode = b"ML\xefR\x01\x03" + bytes(range(30)) + path + b"/kernel.py\0" + bytes(30)
        escaped = "".join(chr(byte) if byte < 128 else f"\\{byte:02X}" for byte in path)
        return {
            # The tags of fields 12 and 13 are the letters b and j.
            "dump/a.pb": field(1, field(3, path) + field(12, token.encode()) + field(13, b"other"))
            + b"\x10\x01",
            "dump/a.bc": bytecode,
            "ir/input.mlir": f'config = "{{\\22body\\22: \\22{base64.b64encode(bytecode).decode()}\\22}}"\n'
            f'dense<"0x{(path + b"/k").hex().upper()}"> : tensor<18xi8>\n'
            f'@s = constant [17 x i8] c"{escaped}\\00"\n'.encode(),
        }

    written = Written(samples.captured(files=contents("ren\u00e9emarq", TOKEN)))
    for name, content in contents("x" * 10, "REDACTED".ljust(40, "x")).items():
        assert written.files[name] == content


def test_a_home_folder_in_the_path_of_a_source_is_masked_there_too():
    program = {"root": "/", "cwd": "root", "files": ["root/a.py"], "arguments": ["a.py"]}
    written = Written(samples.captured(program=program, files={"sources/root/a.py": "pass\n"}))
    assert (written.record["program"]["cwd"], written.record["program"]["files"]) == ("xxxx", ["xxxx/a.py"])
    assert written.files["sources/xxxx/a.py"] == b"pass\n"


def test_only_the_users_line_is_shown_once_the_ir_is_reduced():
    samples.captured(files={**samples.reduced_module(), **samples.other_steps()})
    written = Written()
    assert written.places_of("unpublished idea") == []
    assert "result = jax.jit(step)(weights)" in written.markdown
    assert written.record["program"]["arguments"] is None
    assert [each.flag for each in written.report.left_out if each.what == "your full source"] == [
        "--with-source"
    ]
    assert Written(with_source=True).files["sources/train.py"].decode() == samples.PROGRAM


def test_the_reduced_program_takes_the_place_of_the_full_one():
    samples.complete()
    samples.put("b", {"reduced/source/checkpoint/train.py": samples.PROGRAM})
    written = Written()
    assert written.places_of("unpublished idea") == []
    assert written.files["sources/train.py"] == written.files["reduced/source/train.py"]


def test_a_diff_without_its_context_still_applies():
    before = "".join(f"line {number}\n" for number in range(30))
    after = "new\n" + before.replace("line 3\n", "").replace("line 5\n", "five\n").replace(
        "line 20\n", "line 20\nmore\n"
    )
    samples.put(".", {"a/f": before, "b/f": after, "f": before})
    diff = without_context(
        subprocess.run(["diff", "-u", "a/f", "b/f"], capture_output=True, text=True, check=False).stdout
    )
    assert "line 4" not in diff
    subprocess.run(["git", "apply", "--unidiff-zero"], input=diff, text=True, check=True)
    assert Path("f").read_text() == after


def test_weights_stay_out_once_there_is_a_reproducer_and_the_reduced_module_is_replayed():
    files = {
        "ir/input.mlir": f'%0 = constant dense<"0x{HEX}"> : tensor<40xf32>\n',
        "blame/before.hlo": f"  %c = f32[40]{{0}} constant({{{NUMBERS}}})\n",
        "dump/module.hlo.pb": field(1, b"\0" + bytes.fromhex(HEX)[:100]),
        "stderr.log": f"weights: [{NUMBERS}]\n",
    }
    samples.captured(message=f'Check failed: dense<"0x{HEX}">', files=files)
    assert Written().files["ir/input.mlir"].decode() == files["ir/input.mlir"]
    samples.put("b", samples.reduced_module())
    written = Written()
    for weights in (HEX[:40], "7.0011", bytes.fromhex(HEX)[:20]):
        assert written.places_of(weights) == []
    archive = crashkit.load(written.report.archive)
    assert archive.ir().read_text() == samples.REDUCED_MODULE
    assert archive.crash.signature == crashkit.load("b").crash.signature
    kept = Written(with_constants=True)
    assert all(kept.files[name] == Path("b", name).read_bytes() for name in files)


def test_the_reduced_program_is_replayed_where_the_module_was_not_seen_to_fail_without_its_weights():
    module = f"%0 = constant dense<[{NUMBERS}]> : tensor<40xf32>\n"
    samples.captured(files={"ir/input.mlir": module, **samples.reduced_program()})
    archive = crashkit.load(Written().report.archive)
    assert archive.ir() is None
    assert archive.crash.rerunnable_program.files == ("train.py",)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (f"dense<[[{NUMBERS}]]> : tensor<1x40xbf16>", "dense<5.000000e-01> : tensor<1x40xbf16>"),
        (f'dense<"0x{HEX}"> : tensor<40xi32>', "dense<0> : tensor<40xi32>"),
        (
            f'dense<"0x{HEX}"> : tensor<20xcomplex<f32>>',
            "dense<(5.000000e-01,5.000000e-01)> : tensor<20xcomplex<f32>>",
        ),
        (f'dialect_resources: {{ w: "0x04000000{HEX}"', f'dialect_resources: {{ w: "0x04000000{"0" * 320}"'),
        (f"constant({{ {{{NUMBERS}}},\n{{{NUMBERS}}} }}), metadata={{}}", "constant({...}), metadata={}"),
        (f"constant({{ /*i0=0*/ {{{NUMBERS}, inf}} }}), metadata={{}}", "constant({...}), metadata={}"),
        (
            f"@w = private constant [40 x double] [{NUMBERS.replace('7.', 'double 7.')}], align 8",
            "@w = private constant [40 x double] zeroinitializer, align 8",
        ),
        ('@w = constant [40 x i8] c"' + "\\9A" * 40 + '"', "@w = constant [40 x i8] zeroinitializer"),
        (f".global .f32 w[40] = {{{NUMBERS}}};", ".global .f32 w[40];"),
        (
            "dense<[1.000000e+00, 2.000000e+00, 3.000000e+00, 4.000000e+00, 5.000000e+00]> : tensor<5xf32>",
            None,
        ),
        ('@m = constant [120 x i8] c"' + "a message, " * 40 + '\\00"', None),
    ],
)
def test_large_constants_give_way_to_valid_ones(given, expected):
    assert without_constants_in_ir(given.encode()).decode() == (expected or given)


def test_recorded_inputs_stay_out_unless_asked_for():
    ir = [
        {"path": "ir/input.mlir", "format": "stablehlo", "role": "input"},
        {"path": "ir/inputs.npz", "format": "npz", "role": "inputs"},
    ]
    data = b"PK\x03\x04 patients"
    samples.captured(kind="miscompile", ir=ir, files={"ir/inputs.npz": data, "isolated/1/inputs.npz": data})
    written = Written()
    assert written.places_of("patients") == []
    assert [each["role"] for each in written.record["ir"]] == ["input"]
    assert Written(with_inputs=True).places_of("patients") == ["ir/inputs.npz", "isolated/1/inputs.npz"]


def test_nothing_from_outside_the_bundle_or_unknown_to_crashkit_is_sent():
    samples.put(".", {"outside/key": "not to be sent"})
    program = {"root": "/work", "files": ["../../outside/key"], "arguments": ["a.py"]}
    files = {"notes.txt": "not to be sent", "dump/a.gz": gzip.compress(b"/home/marguerite")}
    samples.captured(
        logs=["../outside/key", str(Path("outside/key").absolute())], program=program, files=files
    )
    os.symlink("../../outside/key", "b/dump/link")
    os.symlink("../outside", "b/project")
    os.mkfifo("b/dump/pipe")
    written = Written()
    assert written.places_of("not to be sent") == []
    assert sorted(written.files) == ["crash.json", "environment.txt", "ir/input.mlir"]
    assert {"notes.txt", "dump/a.gz", "dump/link"} <= {each.what for each in written.report.left_out}
    assert json.dumps(written.record).count("outside") == 0


def test_a_reduction_that_was_stopped_early_does_not_carry_the_source_out():
    files = {**samples.reduced_module(), **samples.reduced_program(samples.PROGRAM)}
    files["reduced/source/reduction.json"] |= {"ended": "time-limit", "size_before": 900, "size_after": 700}
    assert Written(samples.captured(files=files)).places_of("unpublished idea") == []
