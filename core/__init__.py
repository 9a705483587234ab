"""Find the RAG answers that say what their sources don't, and the checker to trust with that.

Public are the names in `__all__`, here and in `vcheck.stats`. Every other module is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "Checker",
    "Run",
    "VcheckError",
    "Verdict",
    "fit",
    "flag",
    "rate",
    "read_scores",
    "recommend",
    "score",
    "score_async",
    "stats",
]

if TYPE_CHECKING:
    from vcheck import stats
    from vcheck.api import score, score_async
    from vcheck.decisions.fitting import fit
    from vcheck.decisions.flagging import flag
    from vcheck.decisions.rating import rate
    from vcheck.decisions.recommending import recommend
    from vcheck.manifests.checker import Answer, Checker, Verdict
    from vcheck.manifests.errors import VcheckError
    from vcheck.results import read_scores
    from vcheck.scoring import Run
else:
    _HOMES = {
        "Answer": "manifests.checker",
        "Checker": "manifests.checker",
        "Run": "scoring",
        "VcheckError": "manifests.errors",
        "Verdict": "manifests.checker",
        "fit": "decisions.fitting",
        "flag": "decisions.flagging",
        "rate": "decisions.rating",
        "read_scores": "results",
        "recommend": "decisions.recommending",
        "score": "api",
        "score_async": "api",
    }

    def __getattr__(name: str) -> Any:
        if name == "stats":
            return importlib.import_module("vcheck.stats")
        if name in _HOMES:
            return getattr(importlib.import_module(f"vcheck.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'vcheck' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
