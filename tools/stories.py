"""The front matter of each case's page: what the site and the reference run need beyond its module."""

import math
from dataclasses import dataclass, field, fields

from mkdocs.utils.meta import get_data

from tf_retracing.bench.catalog import all_cases
from tf_retracing.errors import UsageError
from tools.paths import DOCS


@dataclass(frozen=True)
class Story:
    """docs/suite.md describes the fields."""

    title: str = ""
    order: float = math.inf
    functions: list[str] = field(default_factory=list)
    own_function: bool = False
    check: str = ""
    harmless: str = ""
    about_functions: str = ""
    keras_2: bool = False


def load_stories() -> dict[str, Story]:
    """By case, in reading order."""
    stories = {}
    for name in all_cases():
        page = DOCS / "cases" / f"{name}.md"
        if not page.exists():
            raise UsageError(f"The case {name} has no page. Copy another case's to {page} and edit it.")
        matter = {"title": name, **get_data(page.read_text(encoding="utf-8"))[1]}
        stories[name] = Story(**{key.name: matter[key.name] for key in fields(Story) if key.name in matter})
    return dict(sorted(stories.items(), key=lambda item: item[1].order))
