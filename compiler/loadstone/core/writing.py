"""Writes a file whole or not at all."""

import json
import secrets
from pathlib import Path


def write_whole(path: Path, text: str, scratch: Path) -> None:
    """`scratch` must be on the same disk."""
    draft = scratch / f"draft_{secrets.token_hex(4)}"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(text.encode(errors="backslashreplace"))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, document: object, scratch: Path) -> None:
    write_whole(path, json.dumps(document, indent=2, ensure_ascii=False, default=str) + "\n", scratch)
