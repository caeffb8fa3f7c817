"""The table of net changes between two versions that the reader picks. docs/assets/upgrade.js fills it in."""

import html
import json

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import short_version
from tf_retracing.versions import minor_version
from tools.environments import locked_keras
from tools.site.builder import Builder
from tools.site.versions_page import COMMAND
from tools.sources import Source

_METRICS = (Metric.TRACES, Metric.PYTHON_CALLS, Metric.COLD, Metric.MEMORY)


def upgrade_picker(build: Builder) -> str:
    def render(source: Source) -> str | None:
        results = {case: source.by_version(case) for case in build.cases}
        latest = {result.tensorflow: result for each in results.values() for result in each}
        if len(latest) < 2:
            return None
        data = {
            "versions": [_version(latest[name]) for name in sorted(latest, key=minor_version)],
            "cases": [
                {
                    "title": build.stories[case.name].title,
                    "address": f"../cases/{case.name}/",
                    "figures": {result.tensorflow: _figures(case, result) for result in each},
                }
                for case, each in results.items()
            ],
        }
        return (
            f'<div class="upgrade" data-figures="{html.escape(json.dumps(data))}">'
            "<noscript>Picking versions needs JavaScript.</noscript></div>"
        )

    return build.for_each_source(render, COMMAND)


def _version(result: CaseResult) -> dict[str, str]:
    keras = result.runtime.get("keras") or locked_keras(result.tensorflow)
    label = short_version(result.tensorflow) + (f", Keras {short_version(keras)}" if keras else "")
    return {"name": result.tensorflow, "label": label}


def _figures(case: CaseInfo, result: CaseResult) -> dict[str, dict[str, float | None]]:
    variants = {"bad": case.first_bad, "fix": case.recommended}
    return {
        role: {str(metric): result.cell(variant.name, metric).value for metric in _METRICS}
        for role, variant in variants.items()
    }
