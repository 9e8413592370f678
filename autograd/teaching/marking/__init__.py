"""Whether a hand calculation, or a backward pass of one's own, is right; and if not, why."""

from typing import TYPE_CHECKING, Any

from .checking import check_work
from .engines import check_engine
from .report import FigureRow, Report

if TYPE_CHECKING:
    from .backprop import check_backprop

__all__ = ["FigureRow", "Report", "check_backprop", "check_engine", "check_work"]


def __getattr__(name: str) -> Any:
    if name != "check_backprop":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .backprop import check_backprop  # on first use, since it loads NumPy

    return check_backprop
