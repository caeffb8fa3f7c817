"""Reads the front matter of the cases' pages, which holds what a case's module doesn't say."""

import math
from dataclasses import dataclass, field, fields

from mkdocs.utils.meta import get_data

from tf_retracing.bench.catalog import all_cases
from tf_retracing.errors import UsageError
from tools.paths import DOCS


@dataclass(frozen=True)
class Story:
    """The front matter of a case's page. docs/suite.md describes the fields."""

    title: str = ""
    order: float = math.inf
    functions: list[str] = field(default_factory=list)
    own_function: bool = False
    check: str = ""
    harmless: str = ""
    about_functions: str = ""
    keras_2: bool = False
    cures: dict[str, str] = field(default_factory=dict)  # Each fix's bad variant, where that isn't the first.
    captions: dict[str, str] = field(default_factory=dict)  # These replace the counts over the two scripts.
    notebook_size: int = 0  # The size that the notebook runs, if not the case's `demo_size`.


def load_stories() -> dict[str, Story]:
    """Return each case's front matter by the case's name, in reading order."""
    stories = {}
    for name in all_cases():
        page = DOCS / "cases" / f"{name}.md"
        if not page.exists():
            raise UsageError(f"The case {name} has no page. Copy another case's to {page} and edit it.")
        matter = {"title": name, **get_data(page.read_text(encoding="utf-8"))[1]}
        stories[name] = Story(**{key.name: matter[key.name] for key in fields(Story) if key.name in matter})
    return dict(sorted(stories.items(), key=lambda item: item[1].order))
