"""Draw the README's pictures from the sample data: `make pictures`. It needs Chromium."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

HERE = Path(__file__).parent
TERMINAL = [
    "classify",
    "preds.pt",
    "labels.pt",
    "--names",
    "classes.txt",
    "--gate",
    "recall[*] >= 0.8",
]
PAGE = ["detect", "coco.json", "dets.json", "--gate", "map >= 0.45", "--gate", "ap[*] >= 0.4"]


def evalkit(*arguments: str) -> str:
    """What a terminal of 80 columns shows. Both commands here fail their gates."""
    settings = {"FORCE_COLOR": "1", "TERM": "xterm-256color", "COLUMNS": "80", "NO_COLOR": ""}
    run = subprocess.run(
        [sys.executable, "-m", "evalkit", *arguments],
        cwd=HERE.parent / "sample_data",
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if run.returncode != 1:
        sys.exit(run.stdout)
    return run.stdout


def screenshot(page: Path, name: str, width: int, height: int) -> None:
    browser = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if browser is None:
        sys.exit("Install Chromium first.")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--hide-scrollbars"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={page.parent / 'profile'}", f"--window-size={width},{height}"]
    subprocess.run(
        [browser, *flags, f"--screenshot={HERE / name}", page.as_uri()],
        capture_output=True,
        check=True,
    )
    Image.open(HERE / name).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(
        HERE / name, optimize=True
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        terminal, page = Path(folder, "terminal.html"), Path(folder, "report.html")
        console = Console(record=True, width=80, file=io.StringIO())
        shown = " ".join(f"'{word}'" if " " in word else word for word in TERMINAL)
        console.print(Text(f"$ evalkit {shown}", "bold"), soft_wrap=True)
        console.print(Text.from_ansi(evalkit(*TERMINAL).rstrip()))
        lines = console.export_text(clear=False).count("\n")
        frame = '<meta charset="utf-8"><body style="margin:0;background:#0c0c0c;color:#d9d9d9">'
        frame += '<pre style="margin:14px;font:14px/17px DejaVu Sans Mono,monospace">{code}</pre>'
        terminal.write_text(
            console.export_html(theme=MONOKAI, code_format=frame, inline_styles=True), "utf-8"
        )
        screenshot(terminal, "terminal.png", 720, 17 * lines + 28)
        evalkit(*PAGE, "-o", str(page))
        screenshot(page, "page.png", 1220, 1130)


if __name__ == "__main__":
    main()
