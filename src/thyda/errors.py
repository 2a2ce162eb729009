"""The exception for errors that a user can correct."""


class ThydaError(Exception):
    """Invalid input or settings. The command line prints its message, with no traceback."""
