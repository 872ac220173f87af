"""Writing files. Each is replaced whole or not at all, even on a full disk or after a kill."""

import errno
import io
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tosavec.schemas.errors import BadInput

LOCK_FILE = ".tosavec.lock"
_NAME_IN_DRAFT = 50
"""Characters of a file's name that its draft's name repeats, so that it is never too long."""
_DRAFT = re.compile(r"\.(.*)\.[0-9a-f]{8}\.partial")

Writer = Callable[..., None]
"""`write_file` or `write_new_file`."""


class Unwritable(BadInput):
    """A file or a folder that the user named cannot be written."""


def write_file(path: Path, *parts: bytes | memoryview, durable: bool = False) -> None:
    """Put a file at that name in one step. It keeps the permissions of the file that it replaces.

    A link is replaced, not followed, so nothing outside the folder changes. A `durable` file also
    outlasts a power cut. Raises OSError.
    """
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name[:_NAME_IN_DRAFT]}.{os.urandom(4).hex()}.partial")
    try:
        with open(draft, "xb", io.DEFAULT_BUFFER_SIZE) as file:  # a given size spares a system call
            if os.access(path, os.F_OK):
                _copy_permissions(path, draft)
            file.writelines(parts)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except BaseException as error:
        _give_up(path, draft, error)
        raise


def write_new_file(path: Path, *parts: bytes | memoryview) -> None:
    """Quicker than `write_file`, for a new folder that nothing reads until a later file appears."""
    try:
        with open(path, "wb", io.DEFAULT_BUFFER_SIZE) as file:
            file.writelines(parts)
    except BaseException as error:
        _give_up(path, path, error)
        raise


def _give_up(path: Path, written: Path | str, error: BaseException) -> None:
    with suppress(OSError):
        os.unlink(written)
    if isinstance(error, OSError):
        error.filename = os.fspath(path)


def _copy_permissions(old: Path, new: str) -> None:
    with suppress(FileNotFoundError):
        mode = os.lstat(old).st_mode
        if stat.S_ISREG(mode):
            os.chmod(new, stat.S_IMODE(mode))


def remove_drafts(folder: Path, name: str | None = None) -> None:
    """Remove what a killed `write_file` left of that file, or of any file in the folder."""
    with suppress(OSError):
        for draft in filter(None, map(_DRAFT.fullmatch, os.listdir(folder))):
            if name is None or draft[1] == name[:_NAME_IN_DRAFT]:
                (folder / draft[0]).unlink()


def write_target(path: Path, content: bytes) -> None:
    """Write a file that the user named: through its links, and with any folders that it lacks."""
    with _writing(path):
        if is_stream(path):
            own = _own_stream(path)  # opening it again would start at another offset
            with suppress(BrokenPipeError), open(os.dup(own) if own else path, "wb") as stream:
                stream.write(content)
            return
        real = Path(os.path.realpath(path))
        real.parent.mkdir(parents=True, exist_ok=True)
        remove_drafts(real.parent, real.name)
        write_file(real, content, durable=True)


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or our own output, which is written to and never replaced."""
    if not os.path.exists(path) or os.path.isdir(path):
        return False
    return not os.path.isfile(path) or bool(_own_stream(path))


def _own_stream(path: Path) -> int | None:
    """The descriptor of stdout or stderr, if that is where the path leads."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def check_target(path: Path) -> None:
    """Raises now what `write_target` would raise after the work. Leaves nothing behind."""
    with _writing(path):
        with suppress(FileNotFoundError):
            path.stat()  # fails for a loop of links, or a name that is too long
            if not _own_stream(path) and not os.access(path, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if not is_stream(path):
            _try_writing_in(Path(os.path.realpath(path)).parent)


def check_folder(folder: Path) -> None:
    """Raises Unwritable unless files can be written there, once the folder is made."""
    with _writing(folder):
        _try_writing_in(folder)


def nearest_existing(path: Path) -> Path:
    """The path, or the folder in which the rest of it would be made."""
    while not os.path.lexists(path) and path != path.parent:
        path = path.parent
    return path


def _try_writing_in(folder: Path) -> None:
    import tempfile  # too slow for the commands that write nothing

    with tempfile.TemporaryFile(dir=nearest_existing(folder)) as probe:
        probe.write(b"a full disk still takes an empty file")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unwritable(f"{path}: cannot be written: {error.strerror}") from None


@contextmanager
def locked(folder: Path, wait: bool) -> Iterator[None]:
    """Keep other tosavec processes from writing there. The lock ends with the process."""
    if os.name != "posix" or not os.access(folder, os.W_OK):
        yield
        return
    import fcntl

    path = folder / LOCK_FILE  # NFS shares the lock of a file between machines, but not a folder's
    while True:
        with path.open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BadInput("another tosavec is writing into this folder") from None
            except OSError:
                pass  # some cluster file systems have no locks, and must stay usable
            if not _is_at(file.fileno(), path):
                continue  # its last holder removed it while we waited
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
            return


def _is_at(descriptor: int, path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False
