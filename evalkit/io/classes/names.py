"""Class names, from a file or from the command line."""

import re
from collections.abc import Mapping

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.arguments import GivenNames
from evalkit.io.classes.table import Classes, NamesWithDoubtfulStart
from evalkit.io.keys import column_key
from evalkit.io.names import case_folded
from evalkit.io.source import Source
from evalkit.warning_codes import ReportWarning, make_warning

FIX = (
    "Give names in class order: a,b,c, a file with one name on each line, or a JSON list or object."
)

COMMENT = re.compile(r"(#+|//)\s+\S|#{2,}$|[-=]{3,}$")  # a class may be called "#" or "#1"
EMPTY_ROW = re.compile(r"|[,;\t]{2,}|`{3}\w*")  # a class may be called ","
DELIMITER = re.compile(r"[,;\t]")
INDEX = re.compile("[0-9]{1,18}")  # short enough for int64
MOST_TITLE_LINES = 5  # above the header of a table
NAME_HEADER = re.compile(r"((class|label|category)_?)?names?|class(es)?|labels?|categor(y|ies)")
SURE_HEADER = re.compile(r"(class|label|category)_?(names?|list)|classes|labels|names|categories")
POSSIBLE_HEADER = re.compile(
    r"^(#|//)\w|(?<![a-z])(class(es)?|labels?|names?|categor(y|ies))(?![a-z])"
)
INDEX_HEADER = re.compile(r"((class|label|category)_?)?(id|idx|index)|")


def read_names(given: GivenNames | None, flag: str = "--names") -> dict[int, str]:
    """Return the names by class index, from a file, a mapping, a list or a text such as a,b,c."""
    if given is None:
        return {}
    if isinstance(given, Source):
        return _from_file(given)
    if isinstance(given, Mapping):
        return _from_json({str(key): name for key, name in given.items()}, "names")
    if isinstance(given, str):
        return _by_position(given.split(","), flag)
    return _by_position(list(map(str, given)), "names")


def renaming_warnings(
    truth_names: Mapping[int, str], given: Mapping[int, str]
) -> list[ReportWarning]:
    """Warn if --names replaces the names that the ground truth has.

    The warning is only a note if the new names could be a translation: there are as many, and
    none of the old names has moved to another class.
    """
    if not given:
        return []
    changed = [
        n for n, name in truth_names.items() if case_folded(name) != case_folded(given.get(n, ""))
    ]
    if not changed:
        return []
    given_classes = Classes.of(given)
    has_other_ids = truth_names.keys() != given.keys()
    suspect = has_other_ids or any(given_classes.has(truth_names[n]) for n in changed)
    pairs = [f"{truth_names[n]} as {given.get(n, 'nothing')}" for n in changed]
    message = (
        f"--names renames the ground truth's own classes: {short_list(pairs, 3)}. If these are the "
        "model's names, pass them as --pred-names, which joins the classes by name."
    )
    return [make_warning("truth_renamed", message, suspect)]


def _from_file(source: Source) -> dict[int, str]:
    from evalkit.io.yaml import read_yaml, yaml_names

    source.content()  # refuses an empty file
    text = source.text().strip()
    name = source.path.lower()
    if name.endswith((".yaml", ".yml")):
        return yaml_names(read_yaml(source), source.path)
    if name.endswith(".json") or (source.kind == "json" and '"' in text):
        return _from_json(source.json(), source.path)
    return _from_text(text, source.path)


def _from_text(text: str, path: str) -> dict[int, str]:
    """Read one line of names, a table with a header, or a name on each line."""
    lines = _content_lines(text)
    if not lines:
        return _by_position([], path)
    if len(lines) == 1:
        return _by_position(lines[0].split(","), path)
    header_line = _header_line(lines)
    if header_line is not None:
        return _from_table(lines[header_line:], path)
    return _from_one_column(lines, path)


def _content_lines(text: str) -> list[str]:
    """Return the lines without comments, empty rows and leading titles such as 'Classes:'."""
    lines = [line.strip() for line in re.split(r"[\r\n]+", text)]
    lines = [line for line in lines if not (COMMENT.match(line) or EMPTY_ROW.fullmatch(line))]
    while len(lines) > 1 and lines[0].endswith(":") and len(lines[0]) > 2:
        del lines[0]
    return lines


def _header_line(lines: list[str]) -> int | None:
    """Return where a table of several columns begins, or None if the lines are no such table."""
    for start, line in enumerate(lines[: MOST_TITLE_LINES + 1]):
        header = DELIMITER.split(line)
        has_columns = start == 0 or all(DELIMITER.search(row) for row in lines[start:])
        if len(header) > 1 and has_columns and any(map(_is_name_heading, header)):
            return start
    return None


def _from_one_column(lines: list[str], path: str) -> dict[int, str]:
    """Read a name from each line. The first line may be a header."""
    first = column_key(lines[0].strip('"'))
    is_table = path.lower().endswith((".csv", ".tsv"))
    if is_table and first == "0":
        # pandas heads an unnamed column with 0. Among other numbers, it is a class.
        is_class = any(line.isdecimal() for line in lines[1:])
        return _by_position(lines if is_class else lines[1:], path)
    if SURE_HEADER.fullmatch(first) or (is_table and _is_name_heading(first)):
        return _by_position(lines[1:], path)
    if not POSSIBLE_HEADER.search(first):
        return _by_position(lines, path)
    names = NamesWithDoubtfulStart(_by_position(lines, path))
    names.path = path
    return names


def _is_name_heading(cell: str) -> bool:
    return bool(NAME_HEADER.fullmatch(column_key(cell.strip().strip('"'))))


def _from_table(lines: list[str], path: str) -> dict[int, str]:
    """Read a table that has a header, a column of names, and perhaps one of their indices."""
    import csv

    header, *rows = csv.reader(lines, delimiter=max(",;\t", key=lines[0].count))
    rows = [row for row in rows if "".join(row).strip()]
    if not rows or any(len(row) != len(header) for row in rows):
        raise InputError("its rows do not all have the header's columns.", file=path, fix=FIX)

    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    name_columns = []
    index_columns = []
    for heading, cells in columns.items():
        if all(INDEX.fullmatch(cell.lstrip()) for cell in cells):
            if INDEX_HEADER.fullmatch(column_key(heading)) or _is_name_heading(heading):
                index_columns.append(cells)
        elif _is_name_heading(heading):
            name_columns.append(cells)
    if len(name_columns) != 1 or len(set(index_columns)) > 1:
        problem = f"it is not clear which columns ({short_list(header)}) hold names and indices."
        raise InputError(problem, file=path, fix=FIX)

    names = _by_position(list(name_columns[0]), path)
    if not index_columns:
        return names
    indices = list(map(int, index_columns[0]))
    if len(set(indices)) < len(indices):
        raise InputError("two classes have the same index.", file=path, fix=FIX)
    return dict(zip(indices, names.values(), strict=True))


def _by_position(names: list[str], source: str) -> dict[int, str]:
    stripped = [name.strip() for name in names]
    if not stripped or "" in stripped:
        raise InputError("a class name is empty.", file=source, fix=FIX)
    return dict(enumerate(stripped))


def _from_json(document: object, path: str) -> dict[int, str]:
    """Read a list of names, an object from index to name, or one from name to index."""
    names = _names_entry(document, path) if isinstance(document, dict) else document
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return _by_position(names, path)
    if isinstance(names, dict) and names:
        if all(type(index) is int for index in names.values()):  # torchvision's class_to_idx
            return {index: name for name, index in names.items()}
        if all(INDEX.fullmatch(index) and isinstance(name, str) for index, name in names.items()):
            return {int(index): name for index, name in names.items()}
    raise InputError(f"{short_repr(names)} is not a set of class names.", file=path, fix=FIX)


def _names_entry(document: dict, path: str) -> object:
    """Find the names in nnU-Net's dataset.json or in a model's configuration."""
    labels = document.get("labels")
    if isinstance(labels, list):
        return labels
    if isinstance(labels, dict):  # nnU-Net
        document = labels
        if not all(map(INDEX.fullmatch, labels)):  # before version 2, the indices were the keys
            document = {name: _single_label(label) for name, label in labels.items()}
        if any(isinstance(label, list) for label in document.values()):
            problem = "its labels are regions that overlap, which a label map cannot hold."
            raise InputError(problem, file=path, fix="Name the labels themselves, as a,b,c.")
    return document.get("id2label", document.get("names", document))


def _single_label(label: object) -> object:
    """nnU-Net also takes a label as text, or as a list of one. Anything else stays as it is."""
    if isinstance(label, list) and len(label) == 1:
        label = label[0]
    if isinstance(label, str) and INDEX.fullmatch(label):
        return int(label)
    return label
