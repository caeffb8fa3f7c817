"""Reads back the JSON that `run` and `explain` write."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tf_retracing.errors import UsageError
from tf_retracing.explain.baseline import compare_findings

NEWEST_FORMAT = 1


def read_document(path: Path) -> dict[str, Any]:
    """Read and check a JSON file. That of `explain` has the key `findings`, and that of `run` has `cases`."""
    with explaining_errors_in(path):
        document = json.loads(path.read_bytes())
        if document["format"] > NEWEST_FORMAT:
            raise UsageError(
                f"{path} has format {document['format']}, from a later release. Upgrade tf-retracing."
            )
        if "findings" in document:
            compare_findings(document, document)  # This finds a malformed baseline before the program is run.
        elif "cpu" not in document:
            raise KeyError("findings")
    return document


@contextlib.contextmanager
def explaining_errors_in(path: Path) -> Iterator[None]:
    """Turn the errors of reading or parsing a JSON file into a UsageError that names the file."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{path} is not the JSON of `run` or `explain`, or is cut short ({error!r})"
        ) from error
