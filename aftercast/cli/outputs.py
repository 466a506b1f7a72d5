"""Files that a command will write, checked before its long work begins."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.errors import InvalidInput

TABLES = (".csv", ".parquet")


@dataclass(frozen=True)
class Output:
    option: str
    path: Path

    @property
    def format(self) -> str:
        return self.path.suffix.lower().removeprefix(".")

    def write(self, data: bytes) -> None:
        with self.blamed():
            self.path.write_bytes(data)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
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
        existed = target.exists()
        target.open("ab").close()
        if not existed:
            target.unlink()
    return output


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
