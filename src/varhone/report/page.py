"""What all pages share: the templates, their tables, and data packed for the browser to unpack on demand."""

import base64
import gzip
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from varhone import __version__

PICTURES_A_BLOCK = 64
_SCRIPTS = ("elements.js", "reads.js", "depth.js", "table.js")
Cell = str | tuple[float | None, str] | tuple[float | None, str, str]
"""Its text; or what it sorts by, its text, and maybe its tone: good, warn, bad, loss, gain or muted."""
NO_VALUE = None, "\N{EN DASH}"


class Tile(NamedTuple):
    """A headline figure."""

    title: str
    value: str
    detail: str = ""
    tone: str = ""


class Column(NamedTuple):
    title: str
    hint: str = ""
    align: Literal["text", "number"] = "number"


class TableRow(NamedTuple):
    group: str
    place: tuple[str, int, int] | None
    """From 1, with both ends included: what a search for a position looks at."""
    cells: Sequence[Cell]


@dataclass(frozen=True)
class Table:
    """One that the browser sorts, searches and pages through."""

    columns: Sequence[Column]
    rows: Sequence[TableRow]
    views: dict[str, Sequence[str]]
    """By its label, the groups that each choice shows. The first is shown at first."""
    drawer: str = ""
    pictures: Sequence[str] = ()
    """For each row, the JSON from which the script that `drawer` names draws it."""

    @property
    def packed_rows(self) -> str:
        return _packed(as_json({"views": list(self.views.values()), "rows": self.rows}))

    @property
    def packed_pictures(self) -> Iterable[str]:
        for first in range(0, len(self.pictures), PICTURES_A_BLOCK):
            yield _packed(f"[{','.join(self.pictures[first : first + PICTURES_A_BLOCK])}]")

    def count(self, groups: Sequence[str]) -> int:
        return sum(row.group in groups for row in self.rows)


def as_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def percent(share: float | None, places: int = 1) -> str:
    """Never rounded to a certainty that it is not."""
    if share is None:
        return NO_VALUE[1]
    step = 10.0 ** -(places + 2)
    if 0 < share < step or 1 - step < share < 1:
        return f"<{step:.{places}%}" if share < step else f">{1 - step:.{places}%}"
    return f"{share:.{places}%}"


def chance(probability: float) -> Cell:
    """A model is never certain, whatever its figure was rounded to."""
    return probability, percent(min(max(probability, 1e-9), 1 - 1e-9))


def number(value: float | None, form: str = ",") -> Cell:
    return NO_VALUE if value is None else (value, format(value, form))


def render(template: str, **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("varhone.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "commas": "{:,}".format}
    style, script = _static("page.css"), "\n".join(map(_static, _SCRIPTS))
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash_source(style)}; "
        f"script-src {_hash_source(script)}; base-uri 'none'; form-action 'none'"
    )
    return environment.get_template(template).render(
        version=__version__, policy=policy, style=Markup(style), script=Markup(script),
        pictures_a_block=PICTURES_A_BLOCK, **content,
    )  # fmt: skip


def _static(name: str) -> str:
    return (files("varhone.report") / "static" / name).read_text(encoding="utf-8")


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
