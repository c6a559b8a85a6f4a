"""What the library tells a user about their data, beside its results."""

import logging
import warnings

LOGGER = logging.getLogger("mipll")


class DataWarning(UserWarning):
    """Something in the data was left out or assumed, and the user should check that this is right."""


def note(message: str) -> None:
    LOGGER.info(message)


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)
