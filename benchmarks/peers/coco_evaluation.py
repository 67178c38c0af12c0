"""One pycocotools evaluation of TRUTH and RESULTS, which writes each class's AP50 to OUT.

It does the least that gives that figure. By default it would match at ten IoUs, in each of four ranges of area.
"""

import json
import sys
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

truth_path, results_path, out = sys.argv[1:]
truth = COCO(truth_path)
evaluation = COCOeval(truth, truth.loadRes(results_path), "bbox")
evaluation.params.iouThrs, evaluation.params.maxDets, evaluation.params.areaRng = np.array([0.5]), [100], [[0, 1e10]]
evaluation.evaluate()
evaluation.accumulate()
Path(out).write_text(json.dumps(evaluation.eval["precision"][0, :, :, 0, 0].mean(axis=0).tolist()))
