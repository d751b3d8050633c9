"""evalkit's timing loop and torch.utils.benchmark, taking turns on one model in one process.

Short turns cancel the drift of a shared machine, which separate processes cannot.
"""

import runpy
import sys
from statistics import median

import torch
from torch.utils.benchmark import Timer

from evalkit.tasks.speed.options import SpeedOptions
from evalkit.tasks.speed.timing import time_calls

if __name__ == "__main__":
    torch.set_num_threads(2)
    model, x = runpy.run_path(sys.argv[1])["DefectNet"]().eval(), torch.randn(8, 3, 224, 224)
    timer, ratios = Timer("model(x)", globals={"model": model, "x": x}, num_threads=2), []
    with torch.inference_mode():
        for _ in range(20):
            ours = time_calls(
                lambda: model(x), lambda: None, 8, SpeedOptions(warmup=3, seconds=0.4)
            )
            ratios.append(
                ours.percentile_ms(50) / 1000 / timer.blocked_autorange(min_run_time=0.4).median
            )
    print(median(ratios))
