"""Whole commands under two builds of sgdlab, which take turns.

    python benches/commands.py OLD_BINARY NEW_BINARY [ROUNDS]

SGDLAB_DATA names a folder with year/train.txt, some rows of YearPredictionMSD.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

MACHINE = Path(__file__).resolve().parent.parent / "examples/epyc-64.json"


def run(binary: str, words: list[str]) -> tuple[float, float]:
    """The seconds of the whole command, and those over its training if it makes one run."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        ran = subprocess.run(
            [binary, *words, "--json"], cwd=folder, check=True, capture_output=True
        )
        seconds = time.perf_counter() - began
    end = json.loads(ran.stdout).get("final", {"seconds": float("nan")})
    return seconds, seconds / end["seconds"]


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    binaries = [str(Path(binary).resolve()) for binary in sys.argv[1:3]]
    year = str(Path(os.environ["SGDLAB_DATA"]).resolve() / "year/train.txt")
    commands = [
        ["staleness", year],
        ["train"],
        ["train", "synth:sparse", "--loss", "logistic", "--l2", "1e-5"],
        ["compare"],
        ["scale"],
        ["scale", "--machine", str(MACHINE)],
    ]
    print("   old s    new s  old/new  x training: old, new")
    for words in commands:
        count = int(sys.argv[3]) if sys.argv[3:] else 3
        rounds = [[run(binary, words) for binary in binaries] for _ in range(count)]
        seconds = [median(both[at][0] for both in rounds) for at in (0, 1)]
        shares = [median(both[at][1] for both in rounds) for at in (0, 1)]
        ratio = median(old[0] / new[0] for old, new in rounds)
        print(*(f"{figure:8.2f}" for figure in [*seconds, ratio, *shares]), *words, flush=True)


if __name__ == "__main__":
    main()
