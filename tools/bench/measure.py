#!/usr/bin/env python3
"""Run a command and print its time, peak heap and bytes read, perhaps short of memory or from a cold cache.

    measure.py -- annfile build base.npy -o index.ann --memory 512M
    measure.py --ram 1536 -- annfile build ...       # only 1536 MiB of the machine's memory left free
    measure.py --cold index.ann -- annfile query ...  # with that file dropped from the page cache
"""
import argparse
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from race import hold_all_memory_but, proc_field


def drop_from_cache(path: Path) -> None:
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def peak_heap_kib(process: subprocess.Popen[bytes]) -> int:
    """Wait for the process, sampling its anonymous memory. Mapped files do not count."""
    peak = 0
    while process.poll() is None:
        try:
            peak = max(peak, proc_field(f"/proc/{process.pid}/status", "RssAnon"))
        except StopIteration:  # it has just ended
            continue
        time.sleep(0.002)
    return peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ram", type=int, metavar="MIB")
    parser.add_argument("--cold", type=Path, metavar="FILE")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    if args.cold:
        drop_from_cache(args.cold)
    _ballast = hold_all_memory_but(args.ram) if args.ram else None
    start = time.perf_counter()
    process = subprocess.Popen(args.command)
    peak = peak_heap_kib(process)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{seconds:.3f} s, peak heap {peak / 1024:.0f} MiB, read {usage.ru_inblock * 512 / 1e6:.1f} MB", file=sys.stderr)
    return process.returncode


if __name__ == "__main__":
    sys.exit(main())
