"""What every handle to stored data has in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any


class Handle:
    """An assignment to an attribute either stores its value, through a property, or raises."""

    if not TYPE_CHECKING:

        def __setattr__(self, name: str, value: Any) -> None:
            member = getattr(type(self), name, None)
            if not name.startswith("_") and getattr(member, "fset", None) is None:
                raise AttributeError(f"`{name}` of this {type(self).__name__} cannot be set")
            super().__setattr__(name, value)
