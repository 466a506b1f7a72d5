"""Cache files that several processes share and that a crash may have left damaged."""

import json
import os
import uuid
from pathlib import Path
from typing import Any


def read_json(path: Path) -> dict[str, Any]:
    """The object in a file; empty when the file is missing or holds anything else."""
    try:
        content = json.loads(path.read_bytes())
    except OSError, ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def write_atomically(path: Path, content: bytes, *, like: os.stat_result | None = None) -> None:
    """The file takes the owner and permissions of `like`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        if like:
            draft.touch(0o600)
            os.chown(draft, like.st_uid, like.st_gid)
            draft.chmod(like.st_mode & 0o777)
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
