"""Logging that cannot repeat what an exception says, since that could be values or ids."""

import logging
import traceback
from typing import Any


class _Discreet(logging.Formatter):
    def formatException(self, exception: Any) -> str:
        kind, _, trace = exception
        return "".join(traceback.format_tb(trace)) + getattr(kind, "__name__", "")


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Discreet("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
