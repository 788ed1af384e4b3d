"""Keeps a run from writing outside its scratch folder and from reaching the network, where the system can.

It guards against accidents, such as a mutated program that deletes the wrong folder, and not against an
attacker: a confined run can read whatever its user can.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import glob
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from crashkit.errors import CrashkitError
from crashkit.probe import confine
from crashkit.run import homes
from crashkit.run.plan import Confinement, RunPlan

VARIABLE = "CRASHKIT_CONFINEMENT"

_SHARED_MEMORY = "/dev/shm"
"""Semaphores are files there, and neither multiprocessing nor OpenMP can do without them."""
_DEVICES = (
    *("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"),
    *("/dev/nvidia*", "/dev/dxg", "/dev/kfd", "/dev/dri", "/dev/accel*", "/dev/vfio"),
)
_SERVICES = (
    *("/run/nvidia-persistenced", "/tmp/nvidia-mps", "/tmp/libtpu_lockfile"),
    *("/run/nscd", "/var/lib/sss/pipes", "/run/systemd/userdb"),  # Who a user is, on a cluster.
)
_TRIAL = ("/bin/sh", "-c", ":")
_TRIAL_SECONDS = 30


@dataclass(frozen=True, kw_only=True)
class Enforcement:
    """What a confined run is kept from on this machine."""

    means: tuple[str, ...] = ()
    """Such as `Landlock` and `a network namespace`."""
    files: bool = False
    """Writing, deleting, renaming and truncating outside its folders."""
    network: bool = False
    signals: bool = False
    """Signalling a process that it did not start."""
    reason: str | None = None
    """Why files or the network are left open, if they are."""

    @property
    def warning(self) -> str | None:
        """What to tell the user before the first mutated program runs."""
        if self.files and self.network:
            return None
        dangers = {"change files outside their scratch folder": self.files, "reach the network": self.network}
        possible = " and ".join(danger for danger, is_kept_from in dangers.items() if not is_kept_from)
        return f"Candidates are not confined, so they can {possible}: {self.reason}."


@dataclass(frozen=True, kw_only=True)
class _Method:
    rules: confine.Rules
    bubblewrap: str | None = None


def enforcement() -> Enforcement:
    """Found out by trial, once in a process."""
    choice = _choice()
    method = _method(choice)
    rules = method.rules
    means = {
        "Landlock": rules.landlock,
        "bubblewrap": method.bubblewrap,
        "a network namespace": rules.namespace,
        "seccomp": rules.seccomp,
    }
    files = bool(rules.landlock or method.bubblewrap)
    network = bool(method.bubblewrap or rules.namespace or rules.seccomp or rules.landlock >= confine.UDP)
    if files and network:
        reason = None
    elif choice != "auto":
        reason = f"{VARIABLE} is {choice}" + ("" if choice == "off" else ", which does not work here")
    elif sys.platform != "linux":
        reason = "that takes Linux"
    elif files:
        reason = "this system allows neither a network namespace nor seccomp"
    else:
        reason = "this kernel has no Landlock, and bubblewrap is not installed or may not run"
    return Enforcement(
        means=tuple(name for name, is_used in means.items() if is_used),
        files=files,
        network=network,
        signals=rules.landlock >= confine.SIGNALS,
        reason=reason,
    )


def enclosed(plan: RunPlan) -> RunPlan:
    """The plan with a home of its own, and inside bubblewrap if that is the way here.

    Whoever starts it must also have the process enter `rules_for` its confinement. A warm worker is enclosed
    with a folder that holds the scratch folders of all its children, and each child enters its own rules.
    """
    if plan.confinement is None:
        return plan
    command = plan.command
    if bubblewrap := _method(_choice()).bubblewrap:
        introduced = ("/bin/sh", "-c", 'echo $$ > "$0" && exec "$@"', str(_pid_file(plan.confinement)))
        command = (*_sandbox(bubblewrap, _folders(plan.confinement)), *introduced, *command)
    return dataclasses.replace(plan, command=command, variables={**variables_for(plan), **plan.variables})


def variables_for(plan: RunPlan) -> dict[str, str]:
    """Those that lead temporary files, caches and new files of the home folder to where the run may write."""
    return homes.furnish(plan.confinement) if plan.confinement else {}


def rules_for(confinement: Confinement) -> confine.Rules:
    """For `crashkit.probe.confine.enter`."""
    return _method(_choice()).rules._replace(folders=_folders(confinement), devices=_devices())


def entering(confinement: Confinement, then: Callable[[], None]) -> Callable[[], None]:
    """What a child does between fork and exec."""
    rules = rules_for(confinement)

    def setup() -> None:
        confine.enter(rules)
        then()

    return setup


def ending_of(confinement: Confinement, pid: int, code: int) -> tuple[int, int]:
    """The program's own process number and return code, where `pid` and `code` may be bubblewrap's."""
    if _method(_choice()).bubblewrap is None:
        return pid, code
    with contextlib.suppress(OSError, ValueError):
        pid = int(_pid_file(confinement).read_text())
    return pid, 128 - code if 128 < code < 128 + signal.NSIG else code


def _pid_file(confinement: Confinement) -> Path:
    return confinement.scratch.absolute() / "confined.pid"


def _choice() -> str:
    choice = os.environ.get(VARIABLE, "").strip().lower() or "auto"
    if choice in ("0", "no", "none", "false"):
        return "off"
    if choice not in ("auto", "landlock", "bubblewrap", "off"):
        raise CrashkitError(f"{VARIABLE} is {choice!r}. It can be auto, landlock, bubblewrap or off.")
    return choice


@functools.cache
def _method(choice: str) -> _Method:
    if choice == "off" or sys.platform != "linux":
        return _Method(rules=confine.Rules())
    version = 0 if choice == "bubblewrap" else confine.landlock_version()
    if version and (rules := _strictest(version)):
        return _Method(rules=rules)
    bubblewrap = None if choice == "landlock" else shutil.which("bwrap")
    if bubblewrap and _works((*_sandbox(bubblewrap, ()), *_TRIAL), confine.Rules()):
        return _Method(rules=confine.Rules(), bubblewrap=bubblewrap)
    return _Method(rules=_strictest(0) or confine.Rules())


def _strictest(version: int) -> confine.Rules | None:
    """A namespace comes first, because the processes of one run can still talk to each other in it."""
    can_filter = confine.can_filter()
    choices = (
        confine.Rules(version, namespace=True, seccomp=can_filter and 0 < version < confine.TRUNCATION),
        confine.Rules(version, seccomp=can_filter and version < confine.UDP),
        confine.Rules(version),
    )
    return next((each for each in choices if _works(_TRIAL, each._replace(devices=_devices()))), None)


def _works(command: tuple[str, ...], rules: confine.Rules) -> bool:
    """A container or a security module may refuse what the kernel has, and only halfway through."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        return not subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TRIAL_SECONDS,
            preexec_fn=functools.partial(confine.enter, rules),
            check=False,
        ).returncode
    return False


def _folders(confinement: Confinement) -> tuple[str, ...]:
    confinement.caches.mkdir(parents=True, exist_ok=True)
    own = (confinement.scratch, confinement.caches, *confinement.writable)
    return (*(os.path.realpath(each) for each in own), _SHARED_MEMORY)


@functools.cache
def _devices() -> tuple[str, ...]:
    found = [path for pattern in (*_DEVICES, *_SERVICES) for path in glob.glob(pattern)]
    # CUDA does not start unless it can name its threads, in whichever process of the run it is loaded.
    return (*found, "/proc" if any(each.startswith("/dev/nvidia") for each in found) else "/proc/self/task")


def _sandbox(bubblewrap: str, folders: tuple[str, ...]) -> tuple[str, ...]:
    """Process numbers stay as they are outside, because journals are found by them."""
    devices = (word for each in _devices() if each.startswith("/dev/") for word in ("--dev-bind", each, each))
    writable = (word for each in folders for word in ("--bind-try", each, each))
    system = ("--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/proc", "/proc")
    alone = ("--unshare-net", "--cap-drop", "ALL", "--die-with-parent")
    return (bubblewrap, *system, *devices, *writable, *alone, "--")
