"""Keeps what a trial run writes away from the user's files."""

from tf_retracing.fix.protection.choice import protect, protect_otherwise
from tf_retracing.fix.protection.folders import Folders, scratch_parent
from tf_retracing.fix.protection.layout import SCRATCH_PREFIX
from tf_retracing.fix.protection.method import REFUSED, Protection, remove_tree

__all__ = [
    "REFUSED",
    "SCRATCH_PREFIX",
    "Folders",
    "Protection",
    "protect",
    "protect_otherwise",
    "remove_tree",
    "scratch_parent",
]
