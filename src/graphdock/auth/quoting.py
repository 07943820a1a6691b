"""Errors that would quote a run's secrets."""

import pydantic


class ValidationError(ValueError):
    """Pydantic's error, under its name, without the values that it was given."""


def unquoted(error: BaseException) -> BaseException:
    """A context that its schema refuses is quoted whole in the error, credentials too."""
    if not isinstance(error, pydantic.ValidationError):
        return error
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
    return ValidationError(f"{error.title}: {'; '.join(faults)}").with_traceback(error.__traceback__)
