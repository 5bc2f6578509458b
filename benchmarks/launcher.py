"""Runs a command, and prints its seconds and its peak memory in KiB.

Linux never reports a peak below that of the process that started the command, so this one stays small.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
    print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    sys.exit(status)
