"""Run a fuzzer for a while: `python tests/fuzz.py specs|models [seconds] [first seed]`."""

import faulthandler
import itertools
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import fuzz_models
import fuzz_specs

import pensolve

FUZZERS = {"specs": fuzz_specs, "models": fuzz_models}
HANG_SECONDS = 60


def is_accepted(fuzzer, seed, folder):
    """Try one input. Any exception but a refusal comes out, and so does any warning but ours."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", pensolve.PensolveWarning)
        try:
            FUZZERS[fuzzer].attempt(seed, folder)
        except pensolve.PensolveError:
            return False
    return True


def main(fuzzer, seconds=600, first=0):
    outcomes, slowest, end = Counter(), (0, 0), time.monotonic() + float(seconds)
    with tempfile.TemporaryDirectory() as folder:
        for seed in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(int(first))):
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            start = time.process_time()
            try:
                outcomes["accepted" if is_accepted(fuzzer, seed, Path(folder)) else "refused"] += 1
            except Exception as error:
                frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "pensolve" in frame.filename]
                fault = f"{type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}" if frames else "fuzzer"
                if fault not in outcomes:
                    print(f"seed {seed}: {fault}: {str(error)[:200]}", flush=True)
                outcomes[fault] += 1
            slowest = max(slowest, (time.process_time() - start, seed))
    print(f"{outcomes.total():,} inputs: {dict(outcomes)}. The slowest took {slowest[0]:.1f} s (seed {slowest[1]}).")
    return bool(outcomes.keys() - {"accepted", "refused"})


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
