"""Where older trees import `OrderedDict` from."""

from collections import OrderedDict

__all__ = ["OrderedDict"]
