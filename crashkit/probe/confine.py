"""Lets a Linux process give up, for itself and its children, the right to write elsewhere and to use the network.

`enter` runs in a process that has just been forked, and so has one thread: a child of the supervisor before
it executes its command, or a child of a warm worker. It imports nothing, since it may take no lock there.
`crashkit.run.confinement` finds out which rules this kernel can enforce.
"""

from __future__ import annotations

import ctypes
import errno
import os
import struct
import sys
from typing import NamedTuple, Sequence

_LIBC = ctypes.CDLL(None, use_errno=True)

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _REFER, _TRUNCATE, _RESOLVE_UNIX = 1 << 1, 1 << 13, 1 << 14, 1 << 16
_REMOVE_AND_MAKE = 0b1_1111_1111 << 4
_TCP, _UDP = 0b0011, 0b1100
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

# The first version of Landlock's ABI that governs each.
TRUNCATION, TCP, SIGNALS, LOCAL_SOCKETS, UDP = 3, 4, 6, 9, 10

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_AF_UNIX, _AF_INET, _AF_NETLINK, _SOCK_DGRAM = 1, 2, 16, 2
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_IO_URING_SETUP = 425
_SYSTEM_CALLS = {"x86_64": (0xC000003E, 41, 76), "aarch64": (0xC00000B7, 198, 45)}
"""For each machine: its name in seccomp, and the numbers of `socket` and `truncate`."""


class Rules(NamedTuple):
    """It survives JSON, as a list: `Rules(*json.loads(text))`."""

    landlock: int = 0
    """The version of Landlock's ABI to use, or 0 for none."""
    namespace: bool = False
    """Enter a network namespace that has nothing but a loopback device of its own."""
    seccomp: bool = False
    """Refuse the system calls that neither Landlock nor the namespace governs."""
    folders: Sequence[str] = ()
    """Where anything may be done."""
    devices: Sequence[str] = ()
    """Where what exists may be written and connected to, but nothing made or removed."""


def landlock_version() -> int:
    """0 if this kernel has no Landlock, or has it switched off."""
    return max(0, _LIBC.syscall(*_longs(_CREATE_RULESET, 0, 0, 1))) if sys.platform == "linux" else 0


def can_filter() -> bool:
    return sys.platform == "linux" and os.uname().machine in _SYSTEM_CALLS and sys.maxsize > 1 << 32


def enter(rules: Rules) -> None:
    """Raises `OSError` if a rule cannot be enforced. The process must then run nothing."""
    if rules.namespace:
        _leave_the_network()
    if rules.landlock or rules.seccomp:
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if rules.landlock:
        _restrict(rules)
    if rules.seccomp:
        _filter(sockets=not rules.namespace, truncation=0 < rules.landlock < TRUNCATION)


def _leave_the_network() -> None:
    user, group = os.geteuid(), os.getegid()
    if _LIBC.unshare(_CLONE_NEWNET) != 0:  # Only a privileged process can do without a user namespace.
        _call("unshare", _CLONE_NEWUSER | _CLONE_NEWNET)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "wb", 0) as file:
                file.write(text.encode())
    handle = _call("socket", _AF_INET, _SOCK_DGRAM, 0)
    _call("ioctl", handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    os.close(handle)


def _restrict(rules: Rules) -> None:
    def since(version: int, rights: int) -> int:
        return rights if rules.landlock >= version else 0

    on_files = _WRITE_FILE | since(TRUNCATION, _TRUNCATE) | since(LOCAL_SOCKETS, _RESOLVE_UNIX)
    on_folders = on_files | _REMOVE_AND_MAKE | since(2, _REFER)
    network = 0 if rules.namespace else since(TCP, _TCP) | since(UDP, _UDP)
    # An older kernel accepts the longer record, as long as the fields that it does not know are zero.
    handled = struct.pack("QQQ", on_folders, network, since(SIGNALS, _ABSTRACT_SOCKETS_AND_SIGNALS))
    ruleset = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    for paths, rights in ((rules.folders, on_folders), (rules.devices, on_files)):
        for path in filter(os.path.exists, paths):
            handle = os.open(path, os.O_PATH)
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
            os.close(handle)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _filter(*, sockets: bool, truncation: bool) -> None:
    machine, socket, truncate = _SYSTEM_CALLS[os.uname().machine]
    allow, refuse = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _FAIL_WITH | errno.EACCES)
    program = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 1, 0, machine), refuse, (_LOAD, 0, 0, 0)]
    if truncation:
        program += [(_JUMP_IF_EQUAL, 0, 1, truncate), refuse]
    if sockets:  # A ring could make a socket too. Those who ask for one do without on an older kernel.
        program += [(_JUMP_IF_EQUAL, 0, 1, _IO_URING_SETUP), (_RETURN, 0, 0, _FAIL_WITH | errno.ENOSYS)]
        program += [(_JUMP_IF_EQUAL, 0, 4, socket), (_LOAD, 0, 0, 16)]
        program += [(_JUMP_IF_EQUAL, 2, 0, _AF_UNIX), (_JUMP_IF_EQUAL, 1, 0, _AF_NETLINK), refuse]
    program.append(allow)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    _call("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header, 0, 0)


def _longs(*arguments: int | bytes) -> list[ctypes.c_long | bytes]:
    return [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]


def _call(name: str, *arguments: int | bytes) -> int:
    result: int = getattr(_LIBC, name)(*_longs(*arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result
