"""Prints a pip requirement for the lowest declared version of everything that a user can install."""

import re
import tomllib
from pathlib import Path

FOR_DEVELOPERS = ("bench", "dev")


def floors():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = [
        names for extra, names in project["optional-dependencies"].items() if extra not in FOR_DEVELOPERS
    ]
    declared = {name for names in [project["dependencies"], *extras] for name in names}
    return sorted("{}=={}".format(*re.match(r"(.+)>=([\d.]+)", name).groups()) for name in declared)


if __name__ == "__main__":
    print(*floors(), sep="\n")
