"""Errors whose message is meant for the user. Each carries the HTTP status that fits it."""


class AftercastError(Exception):
    status = 500


class InvalidInput(AftercastError):
    status = 422


class Unauthorized(AftercastError):
    status = 401


class Forbidden(AftercastError):
    status = 403


class NotFound(AftercastError):
    status = 404


class Conflict(AftercastError):
    status = 409


class TooLarge(AftercastError):
    status = 413


class UnsupportedMedia(AftercastError):
    status = 415


class Unavailable(AftercastError):
    """A passing fault: the same request may succeed later."""

    status = 503
