"""What allocheck raises: a counterexample, or a reason why it could not run or decide."""


class Counterexample(AssertionError):
    """A scheduler broke a rule. The message is the report."""

    __module__ = "allocheck"  # as a traceback should name it


class AllocheckError(Exception):
    """The message is complete, and fit to show to a user."""


class InputError(AllocheckError):
    """A file, flag or setting is wrong."""


class TargetError(AllocheckError):
    """The target could not be installed, started or driven."""
