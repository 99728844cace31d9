"""Programs that tests need, and pip cannot install."""

import os
import shutil

import pytest


def lacking(what):
    """CI must not pass by skipping."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name):
    return shutil.which(name) or lacking(name)
