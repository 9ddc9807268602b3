"""The exceptions that callers catch."""


class GCBDError(ValueError):
    """Input that cannot be used. The message names the cause and the way out."""


class Cancelled(Exception):
    """The `stop` predicate ended the work."""
