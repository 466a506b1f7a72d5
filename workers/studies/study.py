"""What every cell of a study can reach: its folders, its backbones and its cached arrays."""

import hashlib
import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock

from app.backbones.base import Backbone
from app.backbones.checkpoint import find_checkpoint
from app.backbones.files import write_atomically
from app.backbones.registry import load_backbone
from app.errors import AftercastError
from app.settings import Settings

Arrays = dict[str, np.ndarray]
MISSING = "missing"


@dataclass(frozen=True)
class Options:
    """Choices that only the command line offers: some of them run programs or read any path."""

    only: Sequence[str] = ()  # experiments; all of them if empty
    minutes: float | None = None  # no cell starts after this long
    backbones: Sequence[str] = ()  # in place of the profile's
    forecasters: Mapping[str, str] = field(default_factory=dict)  # name -> command
    mixer: Path | None = None  # pretrained TS-RAG weights


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(eq=False)
class Study:
    profile: str
    data: Path
    out: Path
    settings: Settings
    options: Options
    # Every file and backbone that the plan names, with its fingerprint.
    inputs: dict[str, str] = field(default_factory=dict)

    def fingerprint(self, path: Path) -> str:
        """Of a file, or of the Arrow files in a folder."""
        name = str(path.relative_to(self.data)) if path.is_relative_to(self.data) else path.name
        if name not in self.inputs:
            total = hashlib.sha256()
            for part in sorted(path.glob("*.arrow")) or filter(Path.is_file, [path]):
                with part.open("rb") as file:
                    total.update(hashlib.file_digest(file, "sha256").digest())
            self.inputs[name] = total.hexdigest()[:16] if path.exists() else MISSING
        return self.inputs[name]

    def revision(self, backbone: str) -> str:
        """A backbone that cannot be found fails in its own cells, which then say why."""
        if backbone not in self.inputs:
            try:
                found = find_checkpoint(backbone, self.settings.cache_dir)
                self.inputs[backbone] = f"{found.revision[:16]}:{self.settings.precision}"
            except AftercastError:
                self.inputs[backbone] = MISSING
        return self.inputs[backbone]

    def backbones(self, of_profile: Sequence[str]) -> Sequence[str]:
        return self.options.backbones or of_profile or [self.settings.backbone]

    def backbone(self, name: str) -> Backbone:
        return _load(name, self.settings.cache_dir, self.settings.threads, self.settings.precision)

    def arrays(self, key: Any, compute: Callable[[], Arrays]) -> Arrays:
        """Work that several cells share. `key` is all that it depends on."""
        path = self.out / "arrays" / f"{digest(key)}.npz"
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                packed = io.BytesIO()
                np.savez(packed, allow_pickle=False, **compute())
                write_atomically(path, packed.getvalue())
        with np.load(path) as stored:
            return dict(stored)


@lru_cache(maxsize=1)
def _load(name: str, cache: Path, threads: int, precision: Literal["auto", "float32"]) -> Backbone:
    return load_backbone(name, cache_dir=cache, threads=threads, precision=precision)
