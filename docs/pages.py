"""The Markdown of the generated pages."""

from collections.abc import Iterable, Sequence

GENERATED = "<!-- `make generate` writes this page from the source. -->"


def page(title: str, *paragraphs: str) -> str:
    """Write a page that is marked as generated."""
    stripped = [paragraph.strip() for paragraph in paragraphs]
    return "\n\n".join([f"# {title}", GENERATED, *stripped]) + "\n"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Write a table. A `|` in a cell is escaped."""
    rule = "|---" * len(header) + "|"
    return "\n".join([_row(header), rule, *map(_row, rows)])


def _row(cells: Sequence[str]) -> str:
    escaped = [cell.replace("|", r"\|") for cell in cells]
    return f"| {' | '.join(escaped)} |"
