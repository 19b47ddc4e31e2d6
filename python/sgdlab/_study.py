"""Studies: grids of runs, with their results in a folder."""

import contextlib
import dataclasses
import html
import json
import os
import pathlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sgdlab import _core
from sgdlab._data import take_data
from sgdlab._feedback import progress_line, warn
from sgdlab._own import Code, Own
from sgdlab._run import trace_of
from sgdlab._settings import Path, Settings, items_of, spell, text_of


@dataclasses.dataclass(frozen=True)
class Figure:
    """A figure, which a notebook shows. `svg` is its text."""

    svg: str = dataclasses.field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg


class Study:
    """A study's results. It prints as the command's tables, and a notebook shows its report.

    cells: a dict for each combination of settings, as in summary.csv. None means missed or unknown.
    findings, caveats: what the study found, and how far to trust it, in sentences.
    folder: where the results and report.html were written.
    """

    def __init__(self, report: _core.Report, folder: Path) -> None:
        summary = json.loads(report.json())
        self._report = report
        self.folder = pathlib.Path(folder).absolute()
        # A later study may take over the folder, and a report can only be made from files.
        self._files = {
            path.relative_to(self.folder).as_posix(): path.read_bytes()
            for pattern in ("study.json", "runs/*.json", "timing/*.json")
            for path in self.folder.glob(pattern)
            if path.is_file() and os.access(path, os.R_OK)
        }
        self.cells: list[dict[str, Any]] = summary["cells"]
        self.findings: list[str] = summary["findings"]
        self.caveats: list[str] = summary["caveats"]

    def to_pandas(self) -> Any:
        """The cells, as a pandas data frame."""
        import pandas

        return pandas.DataFrame(self.cells)

    def traces(self) -> dict[str, list[dict[str, NDArray[np.float64]]]]:
        """For each cell's name, the trace of each of its runs, as in `Run.trace`."""
        cells = zip(self.cells, json.loads(self._report.runs()), strict=True)
        return {cell["name"]: [trace_of(run) for run in runs] for cell, runs in cells}

    def plot(self, out: Path | None = None, **options: Any) -> Figure:
        """Draws a figure, and writes it to `out` if that is given, as PDF, PNG or SVG.

        The keywords are the flags of `sgdlab plot`, as in `x="lr", y="tail_gap", width="3.3in"`.
        """
        recipe = []
        for keyword, value in options.items():
            texts = ["" if item is None else text_of(keyword, item) for item in items_of(value)]
            repeats = keyword in ("only", "series")
            recipe += [
                (keyword.replace("_", "-"), text)
                for text in (texts if repeats else [",".join(texts)])
                if value is not None
            ]
        if out is not None:
            warn(self._report.plot(recipe, out))
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "figure.svg")
            self._report.plot(recipe, path)
            return Figure(path.read_text(encoding="utf-8"))

    def table(
        self,
        format: Literal["markdown", "latex", "csv"] = "markdown",
        columns: Sequence[str] = (),
        only: Sequence[str] = (),
        best: Sequence[str] = (),
    ) -> str:
        """The table that `sgdlab table` writes."""
        return self._report.table(format, items_of(columns), items_of(only), items_of(best))

    @contextlib.contextmanager
    def _own_folder(self) -> Iterator[pathlib.Path]:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in self._files.items():
                path = pathlib.Path(folder, name)
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)
            yield pathlib.Path(folder)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_report"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        with self._own_folder() as folder:
            self._report = _core.Report.load(folder)

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        with self._own_folder() as folder:
            _core.Report.load(folder).write()
            page = (folder / "report.html").read_text(encoding="utf-8")
        # A frame keeps the page's style apart from the notebook's.
        return f'<iframe srcdoc="{html.escape(page)}" width="100%" height="720" style="border: 0"></iframe>'


@dataclasses.dataclass
class Design:
    """A study, as the native code reads it."""

    kind: str
    settings: Settings
    runs: list[tuple[str, Settings]]
    own: Code
    version: str
    repeats: int
    rank_by: str
    question: str | None
    out: Path
    save_model: Path | None


def _execute(
    kind: str,
    data: Any,
    y: Any,
    /,
    *,
    out: Path | None = None,
    repeats: int = 5,
    rank_by: str = "target",
    save_model: Path | None = None,
    runs: Mapping[str, Mapping[str, Any]] | None = None,
    question: str | None = None,
    version: str | None = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Study:
    if not isinstance(repeats, int | np.integer) or not 1 <= repeats < 2**32:
        raise ValueError(f"repeats must be a whole number from 1 to below 2**32, not {repeats!r}")
    arrays, _ = take_data(data, y, keywords)
    own = Own(data)
    settings = spell(keywords, own, lists=True)
    named = [(title, spell(run, own, lists=True)) for title, run in (runs or {}).items()]
    out = pathlib.Path("results", kind) if out is None else pathlib.Path(out)
    version = own.version() if version is None else str(version)
    design = Design(
        kind,
        settings,
        named,
        own.describe(),
        version,
        repeats,
        rank_by,
        question,
        out,
        save_model,
    )
    with progress_line(progress) as show:
        report, warnings = _core.study(design, arrays, show)
    warn(warnings, stacklevel=4)
    return Study(report, out)


def compare(data: Any = None, y: Any = None, **settings: Any) -> Study:
    """Ranks every combination of the settings, as `sgdlab compare` does.

    It takes the data and keywords of `train`, where any keyword may be a list, and also:

    out: the folder for the results. The same call does only the runs that are missing there.
        So does `sgdlab run FOLDER`, unless the study has arrays or code of your own.
    repeats: the seeds for each combination. The default is 5.
    rank_by: "target", "validation", or a measure such as "gradient".
    save_model: a file for the best model.
    runs: named runs in place of the full grid, as in {"GD": {"batch": "full"}}.
    question: the report's title.
    version: of your own code. Its stored runs are reused only under the same one. The default
        is a hash of that code and its attributes.
    """
    return _execute("compare", data, y, **settings)


def scale(data: Any = None, y: Any = None, **settings: Any) -> Study:
    """Measures the speed-up against the number of workers. Its keywords are those of `compare`."""
    return _execute("scale", data, y, **settings)


def staleness(data: Any = None, y: Any = None, **settings: Any) -> Study:
    """Maps convergence over delay and step size. Its keywords are those of `compare`."""
    return _execute("staleness", data, y, **settings)


def load_study(folder: Path) -> Study:
    """Reads the results in a study's folder, whether Python or the command made them."""
    return Study(_core.Report.load(pathlib.Path(folder).absolute()), folder)
