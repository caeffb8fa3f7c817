"""Runs a command that can't change the user's files: `python confine.py SETTINGS COMMAND...`.

The kernel enforces that, for native code and for child processes too. If confinement fails, nothing runs.
This file is a script that imports only the standard library.
"""

import contextlib
import ctypes
import json
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_libc = ctypes.CDLL(None, use_errno=True)

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _READ_ONLY, _AT_RECURSIVE, _AT_WORKING_FOLDER = 442, 1, 0x8000, -100

_LANDLOCK_CREATE, _LANDLOCK_ADD, _LANDLOCK_RESTRICT = 444, 445, 446
_ASK_VERSION, _RULE_FOR_PATH, _NO_NEW_PRIVILEGES = 1, 1, 38
_LANDLOCK_VERSION = 3  # This is the first version that can stop truncation.
_WRITE_RIGHTS = 0x7FF2  # To write, truncate, remove, make and move files and folders.
_FILE_RIGHTS = 0x4002  # To write and truncate, which are all that apply to a single file.


def main() -> None:
    """Confine this process as the JSON settings say, and replace it with the command."""
    settings, command = json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2:]
    directory = settings.get("directory") or Path.cwd()
    try:
        if "overlays" in settings:
            _mount_overlays(settings)
        elif sys.platform == "darwin":
            command = [*_macos_sandbox(settings["scratch"]), *command]
        else:
            _deny_writes(settings["scratch"])
        os.chdir(directory)  # Without this, the working folder is still the real one under the overlay.
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"{error.filename} failed ({error.strerror})")


def _mount_overlays(settings: dict[str, Any]) -> None:
    """Cover each folder with an overlay, and make everything else but the scratch folder read-only."""
    options = "userxattr" if _enter_namespace() else "redirect_dir=on,metacopy=off,index=off"
    _mount("", "/", _RECURSIVE | _PRIVATE)
    # Folders are named by descriptor, since an overlay may hide a path and a comma would break the options.
    scratch = _descriptor_path(settings["scratch"])
    real = {
        folder: _descriptor_path(folder) for folder, _ in settings["overlays"] if os.access(folder, os.X_OK)
    }
    covered: list[str] = []
    for index, (folder, layer) in enumerate(settings["overlays"]):
        upper, work = Path(scratch, layer), Path(scratch, f"layers/work-{index}")
        with contextlib.suppress(OSError):  # The folder then stays read-only.
            work.mkdir()
            upper.mkdir(exist_ok=True)
            if folder in real:
                upper.chmod(Path(real[folder]).stat().st_mode | 0o700)
                layers = f"lowerdir={real[folder]},upperdir={upper},workdir={work}"
                _mount("overlay", folder, 0, f"{layers},volatile,{options}")
            elif _is_in(folder, covered):  # A cache that doesn't exist yet is made inside another overlay.
                Path(folder).mkdir(parents=True)
                _mount(str(upper), folder, _BIND)
            else:
                continue
            covered.append(folder)
    for folder in settings["required"]:
        if not _is_in(folder, covered):
            reason = "its file system doesn't support one, or it contains a mount"
            raise OSError(0, reason, f"mounting an overlay on {folder}")
    _mount(scratch, settings["scratch"], _BIND)
    _set_read_only("/", True)
    for folder in [*covered, settings["scratch"], "/proc"]:
        _set_read_only(folder, False)


def _is_in(folder: str, others: list[str]) -> bool:
    return any(map(Path(folder).is_relative_to, others))


def _enter_namespace() -> bool:
    """Enter a new mount namespace, and return whether that needed a user namespace too."""
    if _libc.unshare(_NEW_MOUNTS) == 0:
        return False
    user, group = os.geteuid(), os.getegid()
    _checked("making a user namespace", _libc.unshare(_NEW_USERS | _NEW_MOUNTS))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    return True


def _descriptor_path(folder: str) -> str:
    return f"/proc/self/fd/{os.open(folder, os.O_PATH)}"


def _mount(source: str, target: str, flags: int, options: str = "") -> None:
    kind = b"overlay" if options else None
    result = _libc.mount(source.encode(), os.fsencode(target), kind, ctypes.c_ulong(flags), options.encode())
    _checked(f"mounting {target}", result)


def _set_read_only(mount: str, is_read_only: bool) -> None:
    """Make a mount read-only, with the mounts inside it, or make that mount alone writable."""
    change = struct.pack("4Q", *((_READ_ONLY, 0) if is_read_only else (0, _READ_ONLY)), 0, 0)
    flags = _AT_RECURSIVE if is_read_only else 0
    result = _system_call(_MOUNT_SETATTR, _AT_WORKING_FOLDER, os.fsencode(mount), flags, change, len(change))
    if is_read_only:  # A container's /proc may be read-only already, and then stays so.
        _checked("making other mounts read-only", result)


def _deny_writes(scratch: str) -> None:
    """Use Landlock to refuse any write outside the scratch folder, /proc and the devices."""
    version = _checked("Landlock", _system_call(_LANDLOCK_CREATE, 0, 0, _ASK_VERSION))
    if version < _LANDLOCK_VERSION:
        raise OSError(0, "before Linux 6.2, it can't stop a program from emptying a file", "Landlock")
    rules = _checked("Landlock", _system_call(_LANDLOCK_CREATE, struct.pack("Q", _WRITE_RIGHTS), 8, 0))
    for path in [Path(scratch), Path("/proc"), *_devices()]:
        rights = _WRITE_RIGHTS if path.is_dir() else _FILE_RIGHTS
        rule = struct.pack("=Qi", rights, descriptor := os.open(path, os.O_PATH))
        _checked("Landlock", _system_call(_LANDLOCK_ADD, rules, _RULE_FOR_PATH, rule, 0))
        os.close(descriptor)
    _checked("Landlock", _libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked("Landlock", _system_call(_LANDLOCK_RESTRICT, rules, 0))


def _devices() -> Iterator[Path]:
    """Yield the parts of /dev that hold none of the user's files.

    multiprocessing needs /dev/shm for its locks, but Landlock can't allow only new files there.
    """
    for path in Path("/dev").iterdir():
        if path.name == "shm":
            files = (file for file in path.glob("*") if not file.name.startswith("sem."))
            if not any(os.access(file, os.W_OK) or file.lstat().st_uid == os.geteuid() for file in files):
                yield path
        elif not path.is_symlink() and (path.is_char_device() or path.is_dir()):
            yield path


def _macos_sandbox(scratch: str) -> list[str]:
    allowed = f'(subpath "/dev") (subpath {json.dumps(scratch, ensure_ascii=False)})'
    profile = f"(version 1) (allow default) (deny file-write*) (allow file-write* {allowed})"
    return ["/usr/bin/sandbox-exec", "-p", profile]


def _system_call(*arguments: int | bytes) -> int:
    return int(_libc.syscall(*(ctypes.c_long(word) if isinstance(word, int) else word for word in arguments)))


def _checked(action: str, result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), action)
    return result


if __name__ == "__main__":
    main()
