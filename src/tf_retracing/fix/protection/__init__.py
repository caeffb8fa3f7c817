"""Keeps what a trial run writes away from the user's files."""

from tf_retracing.fix.protection.choice import protect
from tf_retracing.fix.protection.folders import Folders, scratch_parent
from tf_retracing.fix.protection.method import Protection, remove_tree
from tf_retracing.fix.protection.mirror import REFUSED

__all__ = ["REFUSED", "Folders", "Protection", "protect", "remove_tree", "scratch_parent"]
