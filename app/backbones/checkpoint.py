"""A model's files: a Hugging Face repository held at one revision, or a local folder."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from app.backbones.files import read_json, write_atomically
from app.errors import InvalidInput, Unavailable

# The only files that are ever fetched, so a repository cannot bring code or pickles.
CONFIG, WEIGHTS = "config.json", "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    config: dict[str, Any]
    local: bool

    def folder(self) -> Path:
        """Where the configuration and the weights lie, after downloading what is missing."""
        if self.local:
            return Path(self.name)
        _download(self.name, CONFIG, self.revision)
        return _download(self.name, WEIGHTS, self.revision).parent


def find_checkpoint(name: str, cache_dir: Path) -> Checkpoint:
    """Resolve a folder, `owner/model` or `owner/model@revision`.

    A name keeps the revision that it first resolved to. Later loads then need no network, and a
    push by the model's maker cannot void the residuals in memory.
    """
    # pathlib's own forms raise on text that cannot be a path.
    folder = os.path.expanduser(name)  # noqa: PTH111
    if os.path.isdir(folder):  # noqa: PTH112
        return _from_folder(Path(folder).resolve())
    repository, _, revision = name.partition("@")
    pin = cache_dir / "revisions" / f"{quote(name, safe='')}.json"
    pinned = read_json(pin)
    if not pinned.keys() >= {"revision", "config"}:
        config = _download(repository, CONFIG, revision or None)
        pinned = {"revision": config.parent.name, "config": read_json(config)}
        write_atomically(pin, json.dumps(pinned).encode())
    return Checkpoint(repository, pinned["revision"], pinned["config"], local=False)


def _from_folder(folder: Path) -> Checkpoint:
    digest = hashlib.sha256()
    for part in (CONFIG, WEIGHTS):
        if not (folder / part).is_file():
            raise InvalidInput(f"backbone folder '{folder}' has no {part}")
        with (folder / part).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return Checkpoint(str(folder), digest.hexdigest()[:40], read_json(folder / CONFIG), local=True)


def _download(repository: str, part: str, revision: str | None) -> Path:
    from huggingface_hub import constants, errors, hf_hub_download

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return Path(hf_hub_download(repository, part, revision=revision))
    except (
        errors.HFValidationError,
        errors.RepositoryNotFoundError,
        errors.RevisionNotFoundError,
        errors.RemoteEntryNotFoundError,
    ) as error:
        raise InvalidInput(
            f"backbone '{repository}' is neither a folder nor a Hugging Face model "
            f"with a {part} at revision '{revision or 'main'}'; a private or gated one "
            "needs HF_TOKEN"
        ) from error
    except Exception as error:  # a download that breaks off raises its transport's own errors
        raise Unavailable(
            f"backbone '{repository}' could not be downloaded from Hugging Face: {error}"
        ) from error
