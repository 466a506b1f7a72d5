"""Cache files that several processes share and that a crash may have left damaged."""

import json
import os
import shutil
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


def write_atomically(path: Path, content: bytes, *, keep_access: bool = False) -> None:
    """With `keep_access`, the file keeps the old one's owner, mode and access list."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        if keep_access:
            draft.touch(0o600)
            os.chown(draft, path.stat().st_uid, path.stat().st_gid)
            shutil.copystat(path, draft)
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
