"""Plays a league in RLlib, adding opponents in one of the example's two ways, and prints its cost as JSON.

It runs in the environment of `make test-packages`, so it can't import from `tools`.
"""

import json
import os
import runpy
import sys
import time

import numpy as np
import psutil

from tf_retracing.recorder import count_work


def main(example: str, way: str, opponents: int) -> None:
    """Train against each new opponent, and print the time, memory and traces that this took."""
    # Ray reads these on import. They keep it on the loopback address, and stop it from reporting its use.
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
    import ray

    ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=2e8)
    league = runpy.run_path(example)
    algo = league["build"]()
    algo.train()  # The first iteration traces in both ways.
    memory, started = psutil.Process().memory_info().rss, time.perf_counter()
    with count_work() as counts:
        for number in range(opponents):
            weights = algo.get_policy("main").get_weights()
            policy_name = league[way](algo, f"opponent_{number}", weights)
            steps = algo.train()["timesteps_total"]
            np.testing.assert_equal(algo.get_policy(policy_name).get_weights(), weights)
    cost = {"seconds": time.perf_counter() - started, "bytes": psutil.Process().memory_info().rss - memory}
    versions = f"RLlib {ray.__version__}, TensorFlow {sys.modules['tensorflow'].__version__}"
    print(json.dumps({**cost, "traces": counts.traces, "steps": steps, "versions": versions}))
    algo.stop()
    ray.shutdown()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
