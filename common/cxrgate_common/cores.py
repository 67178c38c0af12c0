"""Counts the CPU cores that this process may use."""

import math
import os
from pathlib import Path

# Version 2 keeps the quota and its period in one file, version 1 in two.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Obeys a cgroup's CPU quota: a pod sees all the cores of its node, but is throttled beyond that quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        try:
            quota, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
        except (OSError, ValueError):
            continue
        if quota > 0 and period > 0:
            return min(cores, math.ceil(quota / period))
    return cores
