"""What `write_coq` does, for any result."""

from collections.abc import Callable

from symgrad.coq.folder import in_folder, replaced_files
from symgrad.runtime.budgets import bounded
from symgrad.runtime.outputs import check_outputs, writing
from symgrad.runtime.paths import PathLike


def coq_files(result: object) -> dict[str, str]:
    from symgrad.coq.writer import result_files

    return bounded(lambda: result_files(result))


def write_coq_folder(path: PathLike, make: Callable[[], dict[str, str]], force: bool) -> None:
    check_outputs(replaced_files(path), force=force)
    with in_folder(path, make()) as files, writing(files, force=force):
        pass
