"""Files that a command will write, checked before its long work begins."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.backbones.files import write_atomically
from app.errors import InvalidInput

TABLES = (".csv", ".parquet")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Of a file that may be written but not replaced: it or its folder is another's, or it is mounted.
IRREPLACEABLE = (errno.EACCES, errno.EPERM, errno.EINVAL, errno.EBUSY, errno.EROFS, errno.ENOTSUP)


@dataclass(frozen=True)
class Output:
    option: str
    path: Path

    @property
    def format(self) -> str:
        return self.path.suffix.lower().removeprefix(".")

    def write(self, data: bytes) -> None:
        """A write that fails leaves an old file as it was, wherever the file can be replaced."""
        with self.blamed():
            exists = self.path.exists()
            if not (exists and _is_shared(self.path)):
                try:
                    return write_atomically(self.path.resolve(), data, keep_access=exists)
                except OSError as error:
                    if not exists or error.errno not in IRREPLACEABLE:
                        raise
            self.path.write_bytes(data)

    @contextmanager
    def blamed(self, *, also_reads: bool = False) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            is_inside = Path(str(error.filename)).absolute().is_relative_to(self.path.absolute())
            if also_reads and not (error.errno in NO_ROOM or (error.filename and is_inside)):
                raise
            raise InvalidInput(
                f"{self.option}: cannot write {self.path}: {error.strerror}."
            ) from None


def checked_output(
    option: str, path: Path | None, *, endings: Sequence[str], inputs: Sequence[Path]
) -> Output | None:
    """Leaves no file behind, and an old one as it was."""
    if path is None:
        return None
    if path.suffix.lower() not in endings:
        raise InvalidInput(f"{option}: {path} must end in {' or '.join(endings)}.")
    output = Output(option, path)
    with output.blamed():
        target = path.resolve()
        for source in inputs:
            _refuse_input(output, target, source)
        existed = path.exists()
        # Closing a pipe would tell its reader that all has been written.
        if not path.is_fifo():
            path.open("ab").close()
        if not existed:
            target.unlink()
    return output


def _is_shared(path: Path) -> bool:
    """Whether an open reader or a hard link would not see a file put in its place."""
    found = path.stat()
    return not path.is_file() or found.st_nlink > 1 or os.path.samestat(found, os.fstat(1))


def _refuse_input(output: Output, target: Path, source: Path) -> None:
    from app.formats.files import EXTENSIONS

    files = source.rglob("*") if source.is_dir() else [source]
    read = (file for file in files if file == source or file.suffix.lower() in EXTENSIONS)
    if target.exists() and any(file.exists() and file.samefile(target) for file in read):
        raise InvalidInput(f"{output.option}: {output.path} is an input. Name another file.")
    if target.suffix.lower() in EXTENSIONS and source.resolve() in target.parents:
        raise InvalidInput(
            f"{output.option}: {output.path} is in the input folder {source}, so the next run "
            "would take it for readings. Name a file outside it."
        )
