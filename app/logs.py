"""Logging that cannot repeat what an exception says, since that could be values or ids."""

import logging
import traceback
from typing import Any


class _Discreet(logging.Formatter):
    def formatException(self, exception: Any) -> str:
        kind, _, trace = exception
        return "".join(traceback.format_tb(trace)) + getattr(kind, "__name__", "")


def log_failure(logger: logging.Logger, subject: str, error: Exception) -> None:
    """Its kind and place only, whichever formatter a program that embeds the service has set."""
    where = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s failed with %s.\n%s", subject, type(error).__name__, where)


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Discreet("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
