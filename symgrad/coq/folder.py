"""The folder that an export goes to. It keeps every file that symgrad did not write."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from symgrad.errors import InputError
from symgrad.runtime.marks import Kind
from symgrad.runtime.outputs import File
from symgrad.runtime.paths import PathLike, file_errors

LIBRARY = Path(__file__).parent / "library"
# make would read these in place of the Makefile.
_OTHER_MAKEFILES = ("GNUmakefile", "makefile")


def library_files() -> list[Path]:
    return [LIBRARY / "Makefile", *sorted(LIBRARY.glob("*.v"))]


def replaced_files(folder: PathLike) -> list[File]:
    """Return the files in an export's way, or raise InputError if the folder cannot be used."""
    if not str(folder):
        raise InputError("the name of the folder for Coq is empty")
    place = Path(folder)
    with file_errors(folder):
        is_new = not os.path.lexists(place)
        if not (place.parent if is_new else place).is_dir():
            raise InputError("its folder does not exist" if is_new else "this is no folder")
        tempfile.TemporaryDirectory(dir=place.parent if is_new else place).cleanup()
        # A listing has the names as they are spelled, even where the system ignores their case.
        present = [] if is_new else os.listdir(place)
    names = ["Statement.v", "Evidence.v", *(path.name for path in library_files())]
    for name in sorted({*names, *_OTHER_MAKEFILES}.intersection(present)):
        path = place / name
        with file_errors(path):
            if name in _OTHER_MAKEFILES or path.is_symlink() or not path.is_file():
                raise InputError("symgrad did not write this file; move it, or name another folder")
    return [File(place / name, Kind.COQ) for name in names if name in present]


@contextmanager
def in_folder(folder: PathLike, texts: dict[str, str]) -> Iterator[list[File]]:
    """Make the folder, and give the block the files to write. A failure takes a new one away."""
    place = Path(folder)
    with ExitStack() as held, ExitStack() as undo:
        with file_errors(folder):
            while True:
                with suppress(FileExistsError):
                    place.mkdir()
                    undo.callback(_remove_if_empty, place)
                if _lock(place, held):
                    break
        # A file that is left alone is not compiled again.
        same = {file.path for file in replaced_files(folder) if _is_current(file, texts)}
        files = [File(place / name, Kind.COQ, text) for name, text in texts.items()]
        yield [file for file in files if file.path not in same]
        undo.pop_all()


def _is_current(file: File, texts: dict[str, str]) -> bool:
    path = Path(file.path)
    with file_errors(path):
        return path.read_bytes() == file._replace(content=texts[path.name]).marked()


def _lock(place: Path, held: ExitStack) -> bool:
    """Wait for other exports, whose files must not mix with these. False if the folder has gone."""
    if os.name != "posix":
        return True
    import fcntl

    try:
        descriptor = os.open(place, os.O_RDONLY)
        held.callback(os.close, descriptor)
        # Some network file systems have no locks.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            # Closing would not release it while a forked child has a copy of the descriptor.
            held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        return os.path.samestat(os.fstat(descriptor), place.stat())
    except FileNotFoundError:
        if place.is_symlink():
            raise
        return False


def _remove_if_empty(place: Path) -> None:
    with suppress(OSError):
        place.rmdir()
