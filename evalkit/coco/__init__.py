"""A stand-in for pycocotools: `from evalkit.coco import COCO, COCOeval`.

Both subclass its classes, so whatever is not made faster here is its own.
"""

from evalkit.coco.dataset import COCO
from evalkit.coco.evaluation import COCOeval

__all__ = ["COCO", "COCOeval"]
