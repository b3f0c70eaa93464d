"""Reasons why allocheck could not run or decide. None of them is ever a finding."""


class AllocheckError(Exception):
    """The message is complete, and fit to show to a user."""


class InputError(AllocheckError):
    """A file, flag or setting is wrong."""


class TargetError(AllocheckError):
    """The target could not be installed, started or driven."""
