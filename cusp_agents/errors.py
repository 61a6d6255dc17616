"""Every exception that the package raises. A message is one line: the cause, then the remedy."""


class CuspError(Exception):
    """The root of the tree. The command line exits with status 1."""


class InputError(CuspError, ValueError):
    """Bad input or settings. The command line exits with status 2."""


class ScenarioError(InputError):
    """A scenario, or a prompt that it names, is invalid."""


class DataError(InputError):
    """A data file, or one of its rows, cannot be read."""


class ImageError(DataError):
    """An image is missing or cannot be decoded."""


class LimitError(DataError):
    """An input is past one of the limits in `cusp_agents.limits`."""


class RunError(InputError):
    """A run folder is missing, in use, too new, or was made with other settings."""


class MissingExtra(InputError):
    """An optional dependency is not installed."""

    def __init__(self, extra: str, purpose: str) -> None:
        super().__init__(extra, purpose)

    def __str__(self) -> str:
        extra, purpose = self.args
        return (
            f"{purpose} needs the '{extra}' extra: "
            f"install cusp-agents with it, in a checkout by pip install '.[{extra}]'"
        )


class StorageError(CuspError):
    """A run could not be written, for instance because the disk is full."""


class BudgetSpent(CuspError):
    """A run has reached its limit on cost or time. All that it finished is stored."""


class Queued(Exception):
    """A request is in a batch that has not ended. The runner comes back to its question."""


class BackendError(CuspError):
    """A model call failed."""


class RequestRejected(BackendError):
    """This request cannot succeed (it overflows the context, say). Its draws are failed."""


class TransientError(BackendError):
    """The same request may succeed later, after `retry_after` seconds if the server says so."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimited(TransientError):
    """The server is well, and wants fewer requests. They wait, and no retry is spent on it."""


class Unreachable(TransientError):
    """No connection could be made. If it lasts through the retries, the server is down."""


class BackendUnavailable(BackendError):
    """No request can succeed until someone acts. A run stops, and can be resumed."""


class ServerDown(BackendUnavailable):
    """The server does not answer."""


class ModelMissing(BackendUnavailable):
    """The model is not pulled, not served or cannot be downloaded."""


class NoVision(BackendUnavailable):
    """A role that is shown images has a model that cannot see them."""


class AccessDenied(BackendUnavailable):
    """The key is missing or refused, or its quota is spent."""


class NothingUsable(BackendUnavailable):
    """A role's model answers, but never with anything that can be read."""
