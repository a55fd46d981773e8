"""Runs `watch.py REPORT COMMAND ...`, and writes the command's start, end and peak kilobytes to REPORT.

Linux counts a parent's memory in its child's peak, so the parent has to be as small as this.
"""

import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    started = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    with open(report, "w") as file:
        print(started, time.monotonic(), usage.ru_maxrss, file=file)
    sys.exit(bool(status))
