"""Reads and rewrites the user's files with LibCST, which keeps their comments, layout and encoding."""

from tf_retracing.fix.source.draft import Draft, Proposal
from tf_retracing.fix.source.file import Project, SourceFile

__all__ = ["Draft", "Project", "Proposal", "SourceFile"]
