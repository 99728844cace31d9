"""How many threads the CPUs and memory of this process allow, in a container or a batch job too."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_BYTES_A_THREAD = 256 << 20


def usable_threads() -> int:
    allowed = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups():
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            if len(quota := _numbers(group, *names)) == 2:
                allowed.append(math.ceil(quota[0] / quota[1]))
        for name in ("memory.max", "memory.limit_in_bytes"):
            allowed += [limit // _BYTES_A_THREAD for limit in _numbers(group, name)]
    return max(min(allowed), 1)


def _control_groups() -> Iterator[Path]:
    """Ours and all above them, of both versions. A container may see its own group at the root."""
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not {"", "cpu", "memory"}.isdisjoint(controllers.split(",")):
                own = Path(path.lstrip("/"))
                yield from (_GROUPS / controllers / group for group in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Without "max" and -1, which mean no limit."""
    try:
        return [int(word) for name in names for word in (group / name).read_text().split() if word.isdigit()]
    except OSError:
        return []
