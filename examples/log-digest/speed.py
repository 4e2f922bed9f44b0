"""Finds the typical time of a request, and the paths that were ever slow."""

import statistics
from typing import Any


def run(inputs: Any) -> dict[str, object]:
    return {
        "median_ms": statistics.median(request["ms"] for request in inputs.requests),
        "slow": {request["path"] for request in inputs.requests if request["ms"] > inputs.slow_ms},
    }
