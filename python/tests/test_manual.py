"""Runs the commands and the Python of each page, in order and in one folder, at a small size."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These install, build, benchmark, or need other machines.
NOT_RUN = ("pip ", "cargo ", "sudo ", "mpirun ", "srun ", "#")


def commands(block, shows_output):
    """Each command, with the lines that are shown below it."""
    found = []
    for line in block.replace("\\\n", "").splitlines():
        if line.startswith("$ ") or (line and not shows_output):
            found.append((line.removeprefix("$ "), []))
        elif found:
            found[-1][1].append(line)
    return [it for it in found if not it[0].startswith(NOT_RUN)]


def cut_down(line):
    line = re.sub(r" +# .*", "", line)
    assert not re.match(r"sgdlab (\w+ year\b|data fetch)", line), "this would download"
    line = re.sub(r"synth:(year|sparse)(?= |$)", r"synth:\1:rows=5000", line)
    if line.startswith(("sgdlab scale", "sgdlab run")):
        line = re.sub(r" --(repeats|limit|epochs) \S+", "", line) + " --repeats 1"
        line += (
            "" if "papers/" in line or "results/" in line.split()[2] else " --limit 2000 --epochs 3"
        )
    return line


def check(line, shown):
    """The figures that are shown depend on the machine, but the words around them must be the program's."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ran = subprocess.run(
        ["bash", "-o", "pipefail", "-c", cut_down(line)],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    said = ran.stdout + ran.stderr
    assert (ran.returncode != 0) == any(it.startswith("error") for it in shown), f"{line}\n{said}"
    for word in (it.split()[0] for it in shown if it.strip()):
        assert not word.isalpha() or word in said, f"{line}: '{word}' is not in\n{said}"


@pytest.mark.filterwarnings("ignore::sgdlab.SgdlabWarning")
@pytest.mark.parametrize(
    "page",
    [it for it in PAGES if re.search("```(sh|console|python)", it.read_text())],
    ids=lambda it: it.name,
)
def test_a_pages_commands_and_python_run(page):
    for folder in "examples", "experiments":
        shutil.copytree(ROOT / folder, folder)
    names = {}
    for kind, file, block in re.findall(
        r"^```(\w*) ?(\S*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
    ):
        if file:
            Path(file).write_text(block)
        elif kind == "python":
            Path("block.py").write_text(block)
            names = runpy.run_path("block.py", names, "__main__")
        elif kind in ("sh", "console"):
            for line, shown in commands(block, kind == "console"):
                check(line, shown)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda it: it.name)
def test_a_pages_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
            assert heading in anchors, f"{file}#{heading}"
