import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rows():
    """Small whole numbers, which every dtype holds exactly."""
    random = np.random.default_rng(0)
    X = random.integers(0, 9, (300, 6)).astype(np.float64)
    return X, X @ np.arange(6) + random.integers(0, 3, 300)


@pytest.fixture
def command():
    """Runs the installed command, and returns its JSON."""

    def run(line):
        program = Path(sys.executable).with_name("sgdlab")
        return json.loads(
            subprocess.run(
                [program, *line.split(), "--json"], capture_output=True, check=True
            ).stdout
        )

    return run
