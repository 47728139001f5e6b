"""Read, convert, score and explain object-detection labels and predictions.

Names are imported when first used, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from evalkit.adapters.collector import Collector as Collector
    from evalkit.adapters.format import Format as Format
    from evalkit.adapters.memory import from_arrays as from_arrays
    from evalkit.adapters.output import rows_by_image as rows_by_image
    from evalkit.adapters.reading import read as read
    from evalkit.adapters.registry import formats as formats
    from evalkit.adapters.registry import register as register
    from evalkit.analysis.analyzing import Analysis as Analysis
    from evalkit.analysis.analyzing import analyze as analyze
    from evalkit.analysis.comparing import Comparison as Comparison
    from evalkit.analysis.comparing import compare as compare
    from evalkit.analysis.crosschecking import Crosscheck as Crosscheck
    from evalkit.analysis.crosschecking import crosscheck as crosscheck
    from evalkit.checks.checking import Check as Check
    from evalkit.checks.checking import check as check
    from evalkit.conversion.converting import convert as convert
    from evalkit.conversion.writing import write as write
    from evalkit.errors import InputError as InputError
    from evalkit.evaluation.entry import evaluate as evaluate
    from evalkit.evaluation.protocols import PROTOCOLS as PROTOCOLS
    from evalkit.evaluation.protocols import Protocol as Protocol
    from evalkit.evaluation.result import Result as Result
    from evalkit.evaluation.streaming import Evaluator as Evaluator
    from evalkit.geometry.boxes import iou as iou
    from evalkit.reporting import plots as plots
    from evalkit.reporting.dataset_pages import dataset_page as dataset_page
    from evalkit.reporting.pages import report as report
    from evalkit.schema.dataset import Dataset as Dataset
    from evalkit.storage.sizes import in_pixels as in_pixels

_EXPORTS = {
    "analysis.analyzing": "Analysis analyze",
    "checks.checking": "Check check",
    "analysis.comparing": "Comparison compare",
    "analysis.crosschecking": "Crosscheck crosscheck",
    "conversion.converting": "convert",
    "conversion.writing": "write",
    "schema.dataset": "Dataset",
    "errors": "InputError",
    "evaluation.entry": "evaluate",
    "evaluation.protocols": "PROTOCOLS Protocol",
    "evaluation.result": "Result",
    "evaluation.streaming": "Evaluator",
    "adapters.format": "Format",
    "adapters.collector": "Collector",
    "adapters.memory": "from_arrays",
    "adapters.output": "rows_by_image",
    "adapters.reading": "read",
    "adapters.registry": "formats register",
    "geometry.boxes": "iou",
    "storage.sizes": "in_pixels",
    "reporting.dataset_pages": "dataset_page",
    "reporting.pages": "report",
    "reporting.plots": "plots",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'evalkit' has no attribute {name!r}")
        module = import_module(f"evalkit.{_HOMES[name]}")
        return getattr(module, name, module)

    def __dir__() -> list[str]:
        return __all__
