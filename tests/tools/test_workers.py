import multiprocessing
import os
import time
from functools import partial

import pytest

from tools.workers import WorkerFailed, in_new_process


def test_a_hung_worker_is_ended():
    with pytest.raises(WorkerFailed, match=r"no result after 0\.2 s"):
        in_new_process(partial(time.sleep, 600), timeout=0.2)
    assert multiprocessing.active_children() == []


def test_it_works_where_there_is_no_fork(monkeypatch):
    monkeypatch.setattr(multiprocessing, "get_all_start_methods", lambda: ["spawn"])
    assert in_new_process(os.getppid) == os.getpid()  # Not a fork server's child.
