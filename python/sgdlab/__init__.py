"""A laboratory for parallel SGD.

`train` makes one run. `compare`, `scale` and `staleness` run studies. Subclass `Method` to add a
distributed method of your own, and `Objective` to add a problem. Keywords are the flags of the
`sgdlab` command, with underscores.
"""

from typing import TYPE_CHECKING, Any

from sgdlab._core import Arrival, Batch, Job, Server, Update, __version__
from sgdlab._feedback import SgdlabWarning
from sgdlab._method import BuiltIn, Method, Needs
from sgdlab._objective import Objective
from sgdlab._own import check_gradient
from sgdlab._run import Model, Run, load_model, train
from sgdlab._study import Figure, Study, compare, load_study, scale, staleness

if TYPE_CHECKING:
    from sgdlab._estimators import SGDClassifier as SGDClassifier
    from sgdlab._estimators import SGDRegressor as SGDRegressor
else:

    def __getattr__(name: str) -> Any:
        # Only the estimators need scikit-learn, so they are imported when they are first used.
        if name not in ("SGDClassifier", "SGDRegressor"):
            raise AttributeError(f"module 'sgdlab' has no attribute '{name}'")
        try:
            from sgdlab import _estimators
        except ImportError as cause:
            raise ImportError(f"sgdlab.{name} needs scikit-learn 1.6 or later") from cause
        return getattr(_estimators, name)

    def __dir__() -> list[str]:
        return [*__all__, "SGDClassifier", "SGDRegressor"]


__all__ = [
    "Arrival",
    "Batch",
    "BuiltIn",
    "Figure",
    "Job",
    "Method",
    "Model",
    "Needs",
    "Objective",
    "Run",
    "Server",
    "SgdlabWarning",
    "Study",
    "Update",
    "__version__",
    "check_gradient",
    "compare",
    "load_model",
    "load_study",
    "scale",
    "staleness",
    "train",
]
