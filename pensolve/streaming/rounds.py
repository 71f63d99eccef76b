"""Run several fits side by side, so that one pass over the data serves whatever they are all waiting for."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from pensolve.streaming.partitions import Partitions
from pensolve.streaming.reader import Reader, Request
from pensolve_backends.threads import thread_count

Result = TypeVar("Result")
Asked = tuple[Request, Future[Any]]

# How a fit that runs beside others gets its answers.
_asking: ContextVar[Callable[[Request], Any]] = ContextVar("asking")


class Rounds:
    def __init__(self, partitions: Partitions, reader: Reader) -> None:
        self._partitions, self._reader, self._passes = partitions, reader, 0

    def ask(self, request: Request) -> Any:
        ask = _asking.get(None)
        return ask(request) if ask else self._pass([request])[0]

    def together(self, function: Callable[[int], Result], count: int) -> list[Result]:
        """Call a function on each number, in a thread of its own. This thread makes a pass whenever they all wait."""
        inbox: SimpleQueue[Asked | None] = SimpleQueue()
        turns, abandoned = threading.Semaphore(thread_count()), threading.Event()

        def ask(request: Request) -> Any:
            answer: Future[Any] = Future()
            inbox.put((request, answer))
            turns.release()
            try:
                return answer.result()
            finally:
                turns.acquire()

        def take_part(number: int) -> Result:
            _asking.set(ask)
            with turns:
                if abandoned.is_set():
                    raise CancelledError
                return function(number)

        with ThreadPoolExecutor(count) as pool:
            fits, waiting = [pool.submit(take_part, number) for number in range(count)], list[Asked]()
            for fit in fits:
                fit.add_done_callback(lambda _: inbox.put(None))
            try:
                while running := sum(not fit.done() for fit in fits):
                    if len(waiting) < running:
                        waiting += filter(None, [inbox.get()])
                    elif any(fit.done() and fit.exception() for fit in fits):
                        break
                    else:
                        answers = self._pass([request for request, _ in waiting])
                        for answer in answers:
                            waiting.pop(0)[1].set_result(answer)
                return [fit.result() for fit in fits if fit.done()]
            finally:
                abandoned.set()
                while not all(fit.done() for fit in fits):
                    for _, unanswered in waiting:
                        unanswered.cancel()
                    waiting = list(filter(None, [inbox.get()]))

    def _pass(self, requests: Sequence[Request]) -> tuple[Any, ...]:
        self._passes += 1
        by_cell = any(request.subset.cells is not None for request in requests)
        reader = self._reader if by_cell else replace(self._reader, label=None)
        answers = self._partitions.total(
            partial(reader.answers, requests), f"Solving, pass {self._passes}", reader.plan.wanted, routine=True
        )
        assert answers is not None
        return answers
