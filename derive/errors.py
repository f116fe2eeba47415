"""The exception hierarchy of derive."""


class DeriveError(Exception):
    """Base of every error that the command line reports without a traceback."""


class InputError(DeriveError, ValueError):
    """Bad input, or input past a stated limit. The message names the cause and the location."""


class PrecisionError(DeriveError, ArithmeticError):
    """The requested number of digits could not be reached."""


class Unsupported(DeriveError):
    """An engine has no rule or method for this expression. The message says which part."""
