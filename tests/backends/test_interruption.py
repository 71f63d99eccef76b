import threading

import pytest

from pensolve_backends.threads import checkpoint, in_parallel, threads


def test_a_running_worker_stops_at_its_next_checkpoint_once_the_caller_is_interrupted():
    started, passed = threading.Event(), []

    def work(item):
        if item == 0:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        for _ in range(2000):
            checkpoint()
            threading.Event().wait(0.01)
        passed.append(item)

    with threads(2), pytest.raises(KeyboardInterrupt):
        list(in_parallel(work, range(4)))
    assert passed == []
