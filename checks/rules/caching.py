"""A property that is worked out once."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """As that of `functools`, without the lock that it takes before Python 3.12."""

        def __init__(self, find):
            self._find, self.__doc__ = find, find.__doc__

        def __get__(self, owner, kind=None):
            if owner is None:
                return self
            found = vars(owner)[self._find.__name__] = self._find(owner)
            return found


__all__ = ["cached_property"]
