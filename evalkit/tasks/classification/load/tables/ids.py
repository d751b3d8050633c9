"""Which column of a table names its rows."""

from collections.abc import Collection

from evalkit.io.keys import ID_KEYS, INDEX_KEYS, column_key
from evalkit.io.tables.table import TableColumn
from evalkit.tasks.classification.load.tables.headings import DECISION, HEADINGS, MODEL_DECISION
from evalkit.tasks.classification.load.tables.roles import ColumnRoles
from evalkit.tasks.classification.load.values import no_id_key_error

LEAST_ROWS = 6  # with fewer, labels could be distinct too


def take_index(roles: ColumnRoles, typed_keys: Collection[str]) -> None:
    """Take the row index that pandas saved, unless the table has no other column.

    A level that has a name stays free, since it may also be the column of ids.
    """
    keys = INDEX_KEYS if roles.is_from_timm() else (*INDEX_KEYS, "index")
    unnamed = roles.among(keys)
    value_keys = {*HEADINGS, *typed_keys}.difference(ID_KEYS)
    levels = [n for n in roles.table.index_columns if roles.keys[n] not in value_keys] or unnamed
    if not levels or len({*levels, *unnamed}) == len(roles.free):
        return
    roles.take(unnamed)
    roles.index = roles.texts(levels[0])
    roles.has_named_index = levels[0] not in unnamed
    if len(levels) > 1 and len(set(roles.index)) < len(roles.index):
        roles.index = list(map("/".join, zip(*map(roles.texts, levels), strict=True)))


def take_ids(roles: ColumnRoles, id_key: str | None) -> None:
    """Take the ids from the column that --id-key names, or else from one that looks like ids."""
    if id_key:
        columns = roles.among([column_key(id_key)])
        if not columns:
            raise no_id_key_error(id_key)
    else:
        columns = _usual_id_columns(roles)
    if columns:
        roles.id_key = roles.keys[columns[0]]
    else:
        columns = _other_id_columns(roles)[:1]
    if columns:
        roles.take(columns)
        roles.ids = roles.texts(columns[0])


def _usual_id_columns(roles: ColumnRoles) -> list[int]:
    """Return the columns that have a usual name for ids, the likeliest first."""
    named = sorted(roles.among(ID_KEYS), key=lambda n: ID_KEYS.index(roles.keys[n]))
    return [
        n
        for n in named
        if roles.keys[n] == "id" or not roles.is_numeric(n) or _is_distinct(roles.table.columns[n])
    ]


def _other_id_columns(roles: ColumnRoles) -> list[int]:
    """Return a first column of distinct text, and distinct ones named like ImageId or idx."""
    if len(roles.free) < 2:
        return []
    columns = []
    for n in roles.free:
        key = roles.keys[n]
        if key in HEADINGS or DECISION.fullmatch(key) or MODEL_DECISION.fullmatch(key):
            continue
        is_leading_text = n == roles.free[0] and not roles.is_numeric(n)
        if (key.endswith(("id", "idx")) or is_leading_text) and _is_distinct(
            roles.table.columns[n]
        ):
            columns.append(n)
    return columns


def take_shared_ids(preds: ColumnRoles, truth: ColumnRoles, typed_keys: Collection[str]) -> None:
    """Find ids under any name: they are a column of each table, with the same distinct values.

    The columns that options name, `typed_keys`, have another role.
    """
    if preds.ids and truth.ids:
        return
    if any(len(roles.free) + bool(roles.ids) < 2 for roles in (preds, truth)):
        return  # its only column holds the values
    pred_columns = _possible_ids(preds, typed_keys)
    truth_columns = _possible_ids(truth, typed_keys)
    shared = pred_columns.keys() & truth_columns.keys()
    if not shared:
        return
    leftmost = min(shared, key=lambda values: pred_columns[values] or 0)
    for roles, column in ((preds, pred_columns[leftmost]), (truth, truth_columns[leftmost])):
        if column is not None:
            roles.take([column])
            roles.ids = roles.texts(column)


def _possible_ids(
    roles: ColumnRoles, typed_keys: Collection[str]
) -> dict[frozenset[str], int | None]:
    """Return the columns that could be ids, by their values. None stands for the known ids."""
    if roles.ids:
        return {frozenset(roles.ids): None}
    possible: dict[frozenset[str], int | None] = {}
    for n in roles.free:
        column = roles.table.columns[n]
        has_other_role = roles.keys[n] in HEADINGS or roles.keys[n] in typed_keys
        if not has_other_role and _is_distinct(column) and len(column) >= LEAST_ROWS:
            possible[frozenset(roles.texts(n))] = n
    return possible


def _is_distinct(column: TableColumn) -> bool:
    """Whether the column could name rows: no value twice, and no fraction or negative number."""
    if column.is_nested:
        return False
    if column.is_numeric and (column.has_fractions() or (column.numbers()[0] < 0).any()):
        return False
    return len(set(map(str, column.cells))) == len(column)
