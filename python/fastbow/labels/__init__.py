"""Reading and checking labels, and comparing predictions with them."""

from fastbow.labels.predictions import share_right
from fastbow.labels.targets import check_kinds, label_array, label_list, numbered, read_targets

__all__ = ["check_kinds", "label_array", "label_list", "numbered", "read_targets", "share_right"]
