"""A table by sample, as custom content for MultiQC."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple


class Column(NamedTuple):
    title: str
    description: str


def multiqc_table(
    job: str, title: str, columns: Mapping[str, Column], rows: Mapping[str, Mapping[str, object]]
) -> str:
    """MultiQC merges the files of one `job`, so nothing but the rows may name a sample."""
    headers = {name: column._asdict() for name, column in columns.items()}
    for name in columns:
        if any(isinstance(row[name], float) for row in rows.values()):
            headers[name]["format"] = "{:,.3f}"
    table = {
        "id": f"varhone_{job}",
        "section_name": f"varhone: {title}",
        "plot_type": "table",
        "pconfig": {"id": f"varhone_{job}_table", "title": f"varhone: {title}"},
        "headers": headers,
        "data": {
            _as_text(sample): {name: _as_text(row[name]) for name in columns if row[name] is not None}
            for sample, row in rows.items()
        },
    }
    return json.dumps(table, indent=1) + "\n"


def _as_text(value: object) -> object:
    """MultiQC puts a cell into its page as HTML."""
    return re.sub("[<>&\"']", "_", value) if isinstance(value, str) else value
