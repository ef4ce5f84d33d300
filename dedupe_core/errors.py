"""The errors that are the user's to mend."""


class DupelabError(Exception):
    """Bad input, with a message that names the place and the cause."""


class OutsideError(DupelabError):
    """A failure that is no fault of the input or the configuration, so finished work is kept.

    Examples are an expired token, a lost connection and a scheduler that has died.
    """


def missing_extra(extra: str, purpose: str) -> DupelabError:
    return OutsideError(
        f'{purpose} needs the `{extra}` extra. In the project folder: pip install ".[{extra}]"'
    )
