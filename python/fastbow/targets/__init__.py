"""Labels: reading them as users hold them, and comparing predictions with them."""

from fastbow.targets.comparing import read_answers, share_right
from fastbow.targets.reading import (
    check_kinds,
    header_of,
    label_array,
    label_list,
    numbered,
    read_targets,
)

__all__ = [
    "check_kinds",
    "header_of",
    "label_array",
    "label_list",
    "numbered",
    "read_answers",
    "read_targets",
    "share_right",
]
