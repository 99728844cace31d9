"""The manual's examples run, and print what it says they do."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import varhone

DOCS = Path(__file__).parents[1] / "docs"
DIVIDER = "=== next block ==="


def shows(printed, quoted):
    """Whether each quoted line is a printed one. Any spacing will do, and ... stands for any text."""
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    patterns = [re.escape(" ".join(line.split())).replace(r"\.\.\.", ".*") for line in quoted.splitlines()]
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


@pytest.mark.parametrize("page", ["tutorial-somatic.md", "tutorial-cnv.md", "api.md"])
def test_a_page_works_from_top_to_bottom(page, tmp_path):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```$", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)
    as_shell = {"sh": "{}", "python": "python - <<'END'\n{}END\n", "text": ""}
    script = f"echo {DIVIDER}\n".join(as_shell[kind].format(text) for kind, text in blocks)
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
    )  # fmt: skip
    assert result.returncode == 0, result.stdout
    printed = result.stdout.split(DIVIDER)
    outputs = [(printed[i - 1], text) for i, (kind, text) in enumerate(blocks) if kind == "text"]
    assert outputs
    assert [output for output in outputs if not shows(*output)] == []


def test_the_api_page_has_every_public_name_and_its_first_arguments():
    page = (DOCS / "api.md").read_text()
    assert [name for name in varhone._HOMES if not re.search(rf"\b{name}[`(]", page)] == []
    rows = re.findall(r"\| `(\w+)\((.*?)\)` \|", page.partition("## Results")[0])
    assert len(rows) > 20
    for name, listed in rows:
        assert ", ".join(inspect.signature(getattr(varhone, name)).parameters).startswith(listed)


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = [
        (page.name, target, anchor)
        for page in [DOCS.with_name("README.md"), *DOCS.glob("*.md")]
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text())
        if not (file := page.parent / (target or page.name)).exists()
        or (anchor and anchor not in anchors(file))
    ]
    assert broken == []
