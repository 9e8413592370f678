"""Why a gradient has its value, and whether a hand calculation of it is right."""

from .checking import Report, Row, check_work
from .explanation import Explanation, explain

__all__ = ["Explanation", "Report", "Row", "check_work", "explain"]
