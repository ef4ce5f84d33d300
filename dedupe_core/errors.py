"""Errors that the user can fix, and that are shown as one message without a traceback."""

import errno

_CLIENT_LIBRARIES = ("aiobotocore", "aiohttp", "azure", "botocore", "fsspec", "gcsfs", "google")


class DupelabError(Exception):
    """Bad input, with a message that names the place and the cause."""


class OutsideError(DupelabError):
    """A failure that is no fault of the input or the configuration, so finished work is kept.

    Examples are an expired token, a lost connection and a scheduler that has died.
    """


def outside_cause(error: BaseException) -> BaseException | None:
    """Return the failure of storage, network or system that led to this error, if there was one."""
    chain = [error]
    while chain[-1].__cause__:
        chain.append(chain[-1].__cause__)
    for link in chain:
        # Arrow reports damage as a bare OSError, and a seek to where a damaged file points gives EINVAL.
        system = isinstance(link, OSError) and link.errno not in (None, errno.EINVAL)
        refusal = isinstance(link, PermissionError | ConnectionError | TimeoutError)
        client = type(link).__module__.partition(".")[0] in _CLIENT_LIBRARIES
        if isinstance(link, OutsideError) or system or refusal or client:
            return link
    return None


def missing_extra(extra: str, purpose: str) -> DupelabError:
    """Return the error that says which optional dependencies `purpose` needs."""
    return OutsideError(
        f'{purpose} needs the `{extra}` extra. In the project folder: pip install ".[{extra}]"'
    )
