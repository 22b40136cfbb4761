"""The ways in which the worker's job can fail without a bug being the cause."""


class UserError(Exception):
    """Something only the user can mend. The message is one line with the cause and the cure."""


class TooManyRejected(UserError):
    """Nearly all of one partition's latest records were rejected."""


class RestoreNeeded(Exception):
    """A task's local state cannot be trusted. It is to be dropped, and restored from Kafka."""


class Pause(Exception):
    """A service is away. No state has changed, and the same chunk is to be tried again later."""


class Unusable(Exception):
    """One record cannot be used. `reason` comes from a small fixed set, so it can be a label."""

    def __init__(self, reason: str, message: str, looks_like: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.looks_like = looks_like
        """The format that the record has instead, where that is known."""
