"""`python confine.py PLAN COMMAND...` takes away the means to change the user's files, and runs the command.

The kernel enforces that, for native code and for child processes too. Any failure ends this script first.
"""

import contextlib
import ctypes
import json
import os
import struct
import sys
from pathlib import Path
from typing import Any

_libc = ctypes.CDLL(None, use_errno=True)

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _READ_ONLY, _AT_RECURSIVE, _AT_WORKING_FOLDER = 442, 1, 0x8000, -100

_LANDLOCK_CREATE, _LANDLOCK_ADD, _LANDLOCK_RESTRICT = 444, 445, 446
_ASK_VERSION, _RULE_FOR_PATH, _NO_NEW_PRIVILEGES = 1, 1, 38
# The rights to write, remove and make files, and those that versions 2 and 3 added: to move and to truncate.
_WRITE_RIGHTS = (0x1FF2, 0x2000, 0x4000)


def main() -> None:
    plan, command = json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2:]
    directory = plan.get("directory") or Path.cwd()
    try:
        if "overlays" in plan:
            _mount_overlays(plan)
        elif sys.platform == "darwin":
            command = [*_macos_sandbox(plan["shared"]), *command]
        else:
            _deny_writes(plan["shared"])
        os.chdir(directory)  # The old one still leads below the new mounts.
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"{error.filename} failed ({error.strerror})")


def _mount_overlays(plan: dict[str, Any]) -> None:
    """Everything is then an overlay, read-only or shared."""
    options = "userxattr" if _enter_namespace() else "redirect_dir=on,metacopy=off,index=off"
    _mount("", "/", _RECURSIVE | _PRIVATE)
    # An overlay may cover these, and a descriptor's name has none of the commas that end an option.
    layers, shared = _held(plan["layers"]), {each: _held(each) for each in plan["shared"]}
    covered = []
    for index, lower in enumerate(plan["overlays"]):
        upper, work = Path(f"{layers}/upper-{index}"), Path(f"{layers}/work-{index}")
        with contextlib.suppress(OSError):  # It stays read-only.
            status = Path(lower).stat()
            work.mkdir()
            upper.mkdir()
            upper.chmod(status.st_mode | 0o700)
            folders = f"lowerdir={_held(lower)},upperdir={upper},workdir={work}"
            _mount("overlay", lower, 0, f"{folders},volatile,{options}")
            covered.append(lower)
    for project in plan["projects"]:
        if not any(map(Path(project).is_relative_to, covered)):
            raise OSError(0, "its file system, or a mount inside it, allows none", f"an overlay on {project}")
    for folder, held in shared.items():
        _mount(held, folder, _BIND | _RECURSIVE)
    _set_read_only("/", True)
    for folder in [*covered, *shared]:
        _set_read_only(folder, False)


def _enter_namespace() -> bool:
    """Returns whether that took a user namespace, in which the program keeps its user and group."""
    if _libc.unshare(_NEW_MOUNTS) == 0:
        return False
    user, group = os.geteuid(), os.getegid()
    _checked("making a user namespace", _libc.unshare(_NEW_USERS | _NEW_MOUNTS))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    return True


def _held(folder: str) -> str:
    return f"/proc/self/fd/{os.open(folder, os.O_PATH)}"


def _mount(source: str, target: str, flags: int, options: str = "") -> None:
    kind = b"overlay" if options else None
    result = _libc.mount(source.encode(), os.fsencode(target), kind, ctypes.c_ulong(flags), options.encode())
    _checked(f"mounting {target}", result)


def _set_read_only(mount: str, is_read_only: bool) -> None:
    """Turning it on reaches the mounts inside too."""
    change = struct.pack("4Q", *((_READ_ONLY, 0) if is_read_only else (0, _READ_ONLY)), 0, 0)
    flags = _AT_RECURSIVE if is_read_only else 0
    result = _system_call(_MOUNT_SETATTR, _AT_WORKING_FOLDER, os.fsencode(mount), flags, change, len(change))
    if is_read_only:  # A cache that was read-only before stays so.
        _checked("making other mounts read-only", result)


def _deny_writes(shared: list[str]) -> None:
    version = _checked("Landlock", _system_call(_LANDLOCK_CREATE, 0, 0, _ASK_VERSION))
    rights = sum(_WRITE_RIGHTS[:version])
    rules = _checked("Landlock", _system_call(_LANDLOCK_CREATE, struct.pack("Q", rights), 8, 0))
    for folder in shared:
        rule = struct.pack("=Qi", rights, os.open(folder, os.O_PATH))
        _checked("Landlock", _system_call(_LANDLOCK_ADD, rules, _RULE_FOR_PATH, rule, 0))
    _checked("Landlock", _libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked("Landlock", _system_call(_LANDLOCK_RESTRICT, rules, 0))


def _macos_sandbox(shared: list[str]) -> list[str]:
    allowed = " ".join(f"(subpath {json.dumps(folder, ensure_ascii=False)})" for folder in shared)
    profile = f"(version 1) (allow default) (deny file-write*) (allow file-write* {allowed})"
    return ["/usr/bin/sandbox-exec", "-p", profile]


def _system_call(*arguments: int | bytes) -> int:
    return int(_libc.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)))


def _checked(action: str, result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), action)
    return result


if __name__ == "__main__":
    main()
