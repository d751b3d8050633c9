"""Writing small model files, and measuring them with the real command."""

from pathlib import Path

from commands import as_written

QUICK = "--warmup", "1", "--iterations", "5"
HEADER = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
NET = """
class Part(nn.Linear):
    def __init__(self): super().__init__(4, 4, bias=False)
class Net(nn.Module):
    def __init__(self, width=2):
        super().__init__()
        self.part, self.head = Part(), nn.Linear(4, width, bias=False)
    def forward(self, x): return self.head(self.part(x))
"""


def model_file(source):
    """Write model.py, with torch imported at its top."""
    Path("model.py").write_text(HEADER + source)
    return "model.py"


def measured(source, shape="1,4", *flags):
    """The report of a quick `evalkit speed` on a model with this source."""
    return as_written(
        "speed", model_file(source), *QUICK, *(["--input-shape", shape] if shape else []), *flags
    )


def forward(expression, members="pass"):
    """The source of a network that returns this expression."""
    return f"""
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        {members}
    def forward(self, x): return {expression}
"""
