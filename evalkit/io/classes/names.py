"""Class names, from a file or from the command line."""

import csv
import re
from collections.abc import Mapping

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.arguments import GivenNames
from evalkit.io.classes.table import Classes, NamesWithDoubtfulStart
from evalkit.io.keys import column_key
from evalkit.io.names import case_folded
from evalkit.io.source import Source
from evalkit.io.yaml import read_yaml, yaml_names
from evalkit.warning_codes import ReportWarning, make_warning

FIX = (
    "Give names in class order: a,b,c, a file with one name on each line, or a JSON list or object."
)

COMMENT = re.compile(r"(#+|//)\s+\S|#{2,}$|[-=]{3,}$")  # a class may be called "#" or "#1"
EMPTY_ROW = re.compile(r"|[,;\t]{2,}|`{3}\w*")  # a class may be called ","
MOST_TITLE_LINES = 5
NAME_HEADER = re.compile(r"((class|label|category)_?)?names?|class(es)?|labels?|categor(y|ies)")
SURE_HEADER = re.compile(r"(class|label|category)_?(names?|list)|classes|labels|names|categories")
POSSIBLE_HEADER = re.compile(
    r"^(#|//)\w|(?<![a-z])(class(es)?|labels?|names?|categor(y|ies))(?![a-z])"
)
INDEX_HEADER = re.compile(r"((class|label|category)_?)?(id|idx|index)|")


def read_names(given: GivenNames | None, flag: str = "--names") -> dict[int, str]:
    """Names by class index."""
    if given is None:
        return {}
    if isinstance(given, Source):
        return _from_file(given)
    if isinstance(given, Mapping):
        return _from_json({str(key): name for key, name in given.items()}, "names")
    if isinstance(given, str):
        return _by_position(given.split(","), flag)
    return _by_position(list(map(str, given)), "names")


def _from_file(source: Source) -> dict[int, str]:
    source.content()  # refuses an empty file
    text = source.text().strip()
    name = source.path.lower()
    if name.endswith((".yaml", ".yml")):
        return yaml_names(read_yaml(source), source.path)
    if name.endswith(".json") or (source.kind == "json" and '"' in text):
        return _from_json(source.json(), source.path)
    return _from_lines(text, source.path)


def renaming_warnings(own: Mapping[int, str], given: Mapping[int, str]) -> list[ReportWarning]:
    """For --names that replace the names in the ground truth. A translation is not suspect."""
    changed = [n for n in own if given and case_folded(own[n]) != case_folded(given.get(n, ""))]
    if not changed:
        return []
    moved = Classes.of(given)
    suspect = own.keys() != given.keys() or any(moved.has(own[n]) for n in changed)
    pairs = [f"{own[n]} as {given.get(n, 'nothing')}" for n in changed]
    message = (
        f"--names renames the ground truth's own classes: {short_list(pairs, 3)}. If these are the "
        "model's names, pass them as --pred-names, which joins the classes by name."
    )
    return [make_warning("truth_renamed", message, suspect)]


def _from_lines(text: str, path: str) -> dict[int, str]:
    lines = [line.strip() for line in re.split(r"[\r\n]+", text)]
    lines = [line for line in lines if not (COMMENT.match(line) or EMPTY_ROW.fullmatch(line))]
    while len(lines) > 1 and (lines[0].endswith(":") and len(lines[0]) > 2):  # a title
        del lines[0]
    if len(lines) < 2:
        return _by_position(lines[0].split(",") if lines else [], path)
    for start, line in enumerate(lines[: MOST_TITLE_LINES + 1]):
        header = re.split(r"[,;\t]", line)
        has_columns = start == 0 or all(re.search(r"[,;\t]", row) for row in lines[start:])
        if len(header) > 1 and has_columns and any(map(_heads_names, header)):
            return _from_table(lines[start:], path)
    first = column_key(lines[0].strip('"'))
    is_table = path.lower().endswith((".csv", ".tsv"))
    if SURE_HEADER.fullmatch(first) or (is_table and (first == "0" or _heads_names(first))):
        is_header = first != "0" or not any(line.isdecimal() for line in lines[1:])  # pandas' own
        return _by_position(lines[1:] if is_header else lines, path)
    if not POSSIBLE_HEADER.search(first):
        return _by_position(lines, path)
    names = NamesWithDoubtfulStart(_by_position(lines, path))
    names.path = path
    return names


def _heads_names(cell: str) -> bool:
    return bool(NAME_HEADER.fullmatch(column_key(cell.strip().strip('"'))))


def _from_table(lines: list[str], path: str) -> dict[int, str]:
    """With a header, a column of names, and perhaps one of their indices."""
    header, *rows = csv.reader(lines, delimiter=max(",;\t", key=lines[0].count))
    rows = [row for row in rows if "".join(row).strip()]
    if not rows or any(len(row) != len(header) for row in rows):
        raise InputError("its rows do not all have the header's columns.", file=path, fix=FIX)
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    numeric = [
        key
        for key, cells in columns.items()
        if all(re.fullmatch(r"\s*[0-9]{1,18}", c) for c in cells)
    ]
    named = [key for key in columns if _heads_names(key) and key not in numeric]
    indexed = [
        key for key in numeric if INDEX_HEADER.fullmatch(column_key(key)) or _heads_names(key)
    ]
    if len(named) != 1 or len({columns[key] for key in indexed}) > 1:
        problem = f"it is not clear which columns ({short_list(header)}) hold names and indices."
        raise InputError(problem, file=path, fix=FIX)
    names = _by_position(list(columns[named[0]]), path)
    indices = list(map(int, columns[indexed[0]])) if indexed else list(names)
    if len(set(indices)) < len(indices):
        raise InputError("two classes have the same index.", file=path, fix=FIX)
    return dict(zip(indices, names.values(), strict=True))


def _by_position(names: list[str], source: str) -> dict[int, str]:
    stripped = [name.strip() for name in names]
    if not stripped or "" in stripped:
        raise InputError("a class name is empty.", file=source, fix=FIX)
    return dict(enumerate(stripped))


def _from_json(document: object, path: str) -> dict[int, str]:
    if isinstance(document, dict):
        is_nnunet = isinstance(document.get("labels"), dict)
        if is_nnunet and any(isinstance(own, list) for own in document["labels"].values()):
            problem = "its labels are regions that overlap, which a label map cannot hold."
            raise InputError(problem, file=path, fix="Name the labels themselves, as a,b,c.")
        document = document["labels"] if is_nnunet else document
        document = document.get("id2label", document.get("names", document))
    if isinstance(document, list) and all(isinstance(name, str) for name in document):
        return _by_position(document, path)
    if isinstance(document, dict) and document:
        if all(type(index) is int for index in document.values()):  # torchvision's class_to_idx
            return {index: name for name, index in document.items()}
        if all(re.fullmatch("[0-9]{1,18}", k) and isinstance(v, str) for k, v in document.items()):
            return {int(index): name for index, name in document.items()}
    raise InputError(f"{short_repr(document)} is not a set of class names.", file=path, fix=FIX)
