"""Progress and warnings."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

# Shorter work shows no progress unless asked to.
_PATIENCE_SECONDS = 1.0


class SgdlabWarning(UserWarning):
    """A caveat on a result, such as a run that diverged."""


def warn(messages: Iterable[str], stacklevel: int = 3) -> None:
    for message in messages:
        warnings.warn(message, SgdlabWarning, stacklevel=stacklevel)


@contextmanager
def progress_line(wanted: bool | None) -> Iterator[Callable[[float, str], None]]:
    """Keeps one line of standard error up to date: by default, in a terminal or a notebook."""
    due = time.monotonic() + (0 if wanted else _PATIENCE_SECONDS)
    if wanted is None:
        wanted = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    width = 0

    def show(done: float, message: str) -> None:
        nonlocal width
        if wanted and time.monotonic() >= due:
            line = f"{done:4.0%}  {message}"
            width = max(width, len(line))
            print(f"\r{line:{width}}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
