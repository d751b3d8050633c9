"""Draw the README's pictures from the sample data: `make pictures`. It needs Chromium."""

import io
import os
import shlex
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
TERMINAL_COMMAND = "classify preds.pt labels.pt --names classes.txt --gate 'recall[*] >= 0.8'"
PAGE_COMMAND = "detect coco.json dets.json --gate 'map >= 0.45' --gate 'ap[*] >= 0.4'"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
COLUMNS = 80
COLOURS = 128  # in a picture's palette

# In pixels.
TERMINAL_WIDTH = 720
LINE_HEIGHT = 17
MARGIN = 14
PAGE_WIDTH = 1220
PAGE_HEIGHT = 1130

TERMINAL_FRAME = (
    '<meta charset="utf-8"><body style="margin:0;background:#0c0c0c;color:#d9d9d9">'
    f'<pre style="margin:{MARGIN}px;font:14px/{LINE_HEIGHT}px DejaVu Sans Mono,monospace">'
    "{code}</pre>"
)


def evalkit(*arguments: str) -> str:
    """Run evalkit, and return what a terminal shows. Both commands here fail their gates."""
    settings = {
        "FORCE_COLOR": "1",
        "TERM": "xterm-256color",
        "COLUMNS": str(COLUMNS),
        "NO_COLOR": "",
    }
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


def find_browser() -> str:
    """Return the path of Chromium or Chrome."""
    for name in BROWSERS:
        path = shutil.which(name)
        if path:
            return path
    sys.exit("Install Chromium first.")


def screenshot(page: Path, name: str, width: int, height: int) -> None:
    """Save a picture of an HTML file in this folder, with few colours to keep it small."""
    target = HERE / name
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--hide-scrollbars"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox does not run as root
        flags.append("--no-sandbox")
    flags += [f"--user-data-dir={page.parent / 'profile'}", f"--window-size={width},{height}"]
    command = [find_browser(), *flags, f"--screenshot={target}", page.as_uri()]
    subprocess.run(command, capture_output=True, check=True)
    picture = Image.open(target).convert("RGB")
    picture.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(target, optimize=True)


def draw_terminal(folder: Path) -> None:
    """Draw a command and its output."""
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text(f"$ evalkit {TERMINAL_COMMAND}", "bold"), soft_wrap=True)
    output = evalkit(*shlex.split(TERMINAL_COMMAND))
    console.print(Text.from_ansi(output.rstrip()))
    lines = console.export_text(clear=False).count("\n")
    html = console.export_html(theme=MONOKAI, code_format=TERMINAL_FRAME, inline_styles=True)
    page = folder / "terminal.html"
    page.write_text(html, "utf-8")
    screenshot(page, "terminal.png", TERMINAL_WIDTH, lines * LINE_HEIGHT + 2 * MARGIN)


def draw_page(folder: Path) -> None:
    """Draw the top of an HTML report."""
    page = folder / "report.html"
    evalkit(*shlex.split(PAGE_COMMAND), "-o", str(page))
    screenshot(page, "page.png", PAGE_WIDTH, PAGE_HEIGHT)


def main() -> None:
    """Draw both pictures."""
    with tempfile.TemporaryDirectory() as folder:
        draw_terminal(Path(folder))
        draw_page(Path(folder))


if __name__ == "__main__":
    main()
