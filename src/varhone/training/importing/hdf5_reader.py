"""The program that `read_hdf5` runs: FILE GROUP ATTRIBUTE... in, and an .npz on standard output."""

import io
import math
import resource
import sys
import time

import h5py
import numpy as np

REFUSED = 3
"""The exit status that says that the output is a cause, not an .npz."""
_CPU_SECONDS = 5
_MOST_VALUES = 1 << 24
"""A hundred times the parameters of a published DECoNT model."""
_BUILT_IN_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32}
"""Any other would make the library look for a plug-in to load."""


def _require(condition: object, path: str, cause: str) -> None:
    if not condition:
        sys.stdout.buffer.write(f"its {path[:120]!r} {cause}".encode())
        sys.exit(REFUSED)


def _arrays(root: h5py.File, group: str) -> dict[str, np.ndarray]:
    links: dict[str, int] = {}
    # This lists links without following them.
    root.id.links.visit(lambda name, link: links.update({name.decode(): link.type}), info=True)
    for path, kind in links.items():
        _require(kind == h5py.h5l.TYPE_HARD, path, "is a link to somewhere else")
    arrays, room = {}, _MOST_VALUES
    for path in links:
        if not (path.startswith(f"{group}/") and isinstance(stored := root[path], h5py.Dataset)):
            continue
        _require(not (stored.is_virtual or stored.external), path, "keeps its values in another file")
        settings = stored.id.get_create_plist()
        filters = {settings.get_filter(number)[0] for number in range(settings.get_nfilters())}
        is_plain = stored.dtype.kind == "f" and stored.shape is not None and filters <= _BUILT_IN_FILTERS
        _require(is_plain, path, "is not a plain array of real numbers")
        room -= max(math.prod(stored.shape), math.prod(stored.chunks or ()))
        _require(room >= 0, path, "is far too large")
        _require(
            stored.id.get_space_status() != h5py.h5d.SPACE_STATUS_NOT_ALLOCATED, path, "was never filled"
        )
        arrays[path] = np.asarray(stored[()]).astype(np.float32)
    return arrays


def _main(file: str, group: str, *attributes: str) -> None:
    limit, ceiling = math.ceil(time.process_time()) + _CPU_SECONDS, resource.getrlimit(resource.RLIMIT_CPU)[1]
    resource.setrlimit(resource.RLIMIT_CPU, (limit, ceiling))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Locking fails on many network file systems.
    with h5py.File(file, "r", locking=False) as root:
        found = _arrays(root, group)
        for name in filter(root.attrs.__contains__, attributes):
            text = root.attrs[name]
            found[name] = np.frombuffer(text if isinstance(text, bytes) else str(text).encode(), np.uint8)
    np.savez(packed := io.BytesIO(), **found)  # type: ignore[arg-type]
    sys.stdout.buffer.write(packed.getvalue())


if __name__ == "__main__":
    _main(*sys.argv[1:])
