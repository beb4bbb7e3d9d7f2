"""A program that mounts a scratch layer on some folders, and then becomes the job.

    python -I -S layer_launcher.py SCRATCH FOLDER... -- [COMMAND...]

With no command it only tries the mounts, and prints `ALL_OWNERS` if the layer can take the files
of any owner. It imports only the standard library: a process with threads cannot leave its
user namespace. If a mount fails, the job is not started.
"""

import contextlib
import ctypes
import os
import signal
import sys
from pathlib import Path

ALL_OWNERS = "all owners"
_CLONE_NEWNS = 0x20000
_CLONE_NEWUSER = 0x10000000
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_SLAVE = 0x80000


def main(words: list[str]) -> None:
    divider = words.index("--")
    scratch, *folders = map(Path, words[:divider])
    command = words[divider + 1 :]
    environment = _given_environment()
    try:
        _enter_namespaces()
        _mount_layers(scratch, folders)
    except OSError as error:
        sys.exit(f"no scratch layer could be mounted: {error.strerror}")
    if not command:
        print(ALL_OWNERS if _knows_all_owners() else "")
        return
    # Python ignores these two, and the job would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvpe(command[0], command, environment)


def _given_environment() -> dict[bytes, bytes]:
    """Ours as we were given it, since Python adds a variable in the C locale."""
    entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    pairs = [entry.partition(b"=") for entry in entries]
    return {name: value for name, _, value in pairs if name}


def _enter_namespaces() -> None:
    """Root needs no user namespace. Any other user keeps their own ids within one."""
    user = os.geteuid()
    group = os.getegid()
    try:
        _call("unshare", _CLONE_NEWNS)
    except PermissionError:
        _call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    # Our mounts must not spread to the machine, while its automounts must still reach us.
    _mount("none", Path("/"), flags=_MS_REC | _MS_SLAVE)


def _mount_layers(scratch: Path, folders: list[Path]) -> None:
    working_folder = Path.cwd()
    # Each is opened before any is covered. A path sorts after the folders that hold it.
    paths = sorted({*folders, *_kept_real(folders)})
    handles = [_handle(path) for path in paths]
    for number, (path, handle) in enumerate(zip(paths, handles, strict=True)):
        if path in folders:
            _mount_layer(path, handle, scratch / str(number))
        else:
            _mount(handle, path, flags=_MS_BIND | _MS_REC)
    os.chdir(working_folder)  # the old one lies beneath the layer


def _mount_layer(folder: Path, lower: str, scratch: Path) -> None:
    upper = scratch / "upper"
    work = scratch / "work"
    upper.mkdir(parents=True)
    work.mkdir()
    upper.chmod(Path(lower).stat().st_mode | 0o700)
    # With no extended attributes the mount would succeed, but a folder could not be replaced.
    os.setxattr(work, "user.traineta", b"")
    options = f"lowerdir={lower},upperdir={_handle(upper)},workdir={_handle(work)}"
    options += ",redirect_dir=on" if _knows_all_owners() else ",userxattr"
    _mount("overlay", folder, kind="overlay", options=options)
    if os.statvfs(folder).f_flag & os.ST_RDONLY:
        raise OSError(0, "it would be read-only")


def _kept_real(folders: list[Path]) -> list[Path]:
    """What leads to other processes, and would not through a layer: our own paths, and sockets."""
    names = [value for name, value in os.environ.items() if name.startswith("TRAINETA_")]
    with contextlib.suppress(OSError):
        sockets = os.fsdecode(Path("/proc/net/unix").read_bytes())
        names += [line[line.index(" /") + 1 :] for line in sockets.splitlines() if " /" in line]
    paths = [Path(name).resolve() for name in names if name.startswith("/") and _exists(name)]
    return [path for path in paths if not set(folders).isdisjoint(path.parents)]


def _exists(name: str) -> bool:
    return os.access(name, os.F_OK)


def _knows_all_owners() -> bool:
    return Path("/proc/self/uid_map").read_text().split() == ["0", "0", "4294967295"]


def _handle(path: Path) -> str:
    """A name for the path that outlasts a mount on it, and has no comma or colon to escape."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _mount(source: str, target: Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    mask = ctypes.c_ulong(flags)
    _call("mount", source.encode(), bytes(target), kind.encode(), mask, options.encode())


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))


if __name__ == "__main__":
    main(sys.argv[1:])
