"""Time some work and read a peak of memory. As a script, run a command and print its peak in bytes.

It imports no package, so that it adds nothing to a peak.
"""

import resource
import subprocess
import sys
import time


def peak_bytes(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def timed(work):
    """Return the wall and processor seconds, the process's peak memory, and the work's result."""
    wall, processor = time.perf_counter(), time.process_time()
    result = work()
    seconds, cpu = time.perf_counter() - wall, time.process_time() - processor
    return {"seconds": seconds, "cpu": cpu, "peak": peak_bytes(), "result": result}


if __name__ == "__main__":
    subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
    print(peak_bytes(resource.RUSAGE_CHILDREN))
