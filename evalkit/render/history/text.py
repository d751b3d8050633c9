"""The sentences and the table of a history, which the terminal and the page share."""

from datetime import datetime

from evalkit.errors import counted, short_list
from evalkit.render.tables.metrics import cell, printable
from evalkit.report.data import Column
from evalkit.report.history import Drop, HistoryData, PastRun

NAMES_SHOWN = 3


def title(history: HistoryData) -> str:
    """What was evaluated, how often, and how the runs are ordered."""
    if history.order == "date":
        order = "by date"
    elif any(run.date for run in history.runs):
        order = "in the order given, since some have no date"
    else:
        order = "in the order given"
    return printable(f"{history.title}: {counted(len(history.runs), 'run')}, {order}")


def lead(history: HistoryData) -> str:
    """How the headline metric has moved, where it dropped, and whether the gates hold now."""
    starts = [position for position, run in enumerate(history.runs) if run.starts_anew]
    comparable = history.runs[max(starts, default=0) :]
    sentences = [_trend(history.metrics[0], comparable), _verdict(history.runs)]
    return printable(" ".join(filter(None, sentences)))


def _trend(metric: Column, runs: list[PastRun]) -> str:
    """The movement over runs that can all be compared."""
    first = runs[0]
    now = cell(runs[-1].metrics[metric.name], metric)
    if len(runs) == 1:
        sentence = f"{metric.label} is {now}"
        if first.starts_anew:
            return f"{sentence}. It cannot be compared with earlier runs: {change(first)}."
        return f"{sentence}."
    sentence = f"{metric.label} went from {cell(first.metrics[metric.name], metric)} to {now}"
    if first.starts_anew:
        sentence += f" since {first.label}, when {change(first)}"
    dropped = [run.label for run in runs if run.has_dropped(metric.name)]
    if len(dropped) > NAMES_SHOWN:
        return f"{sentence}. It dropped {len(dropped):,} times, last at {dropped[-1]}."
    if dropped:
        return f"{sentence}. It dropped at {' and at '.join(dropped)}."
    return f"{sentence}, with no drop large enough to mark."


def _verdict(runs: list[PastRun]) -> str:
    if runs[-1].passed is None:
        return ""
    if runs[-1].passed:
        return "No gate fails in the latest run."
    start = len(runs) - 1
    while start > 0 and runs[start - 1].passed is False:
        start -= 1
    if start == len(runs) - 1:
        return "The latest run fails its gates."
    return f"Every run since {runs[start].label} has failed its gates."


def change(run: PastRun) -> str:
    """What keeps the run from being compared with the one before, or "" if nothing does."""
    changed = list(run.settings_changed)
    if run.truth_changed:
        changed.insert(0, "the ground truth")
    return printable(f"{short_list(changed)} changed") if changed else ""


def events(history: HistoryData, position: int, most_classes: int | None) -> list[str]:
    """A line for each thing that is new in a run: changes, failed gates, doubts and drops."""
    run = history.runs[position]
    lines = []
    if run.starts_anew:
        lines.append(f"{change(run)}, so values are not compared with earlier ones")
    known_problems = _problems(history.runs[position - 1]) if position else []
    lines += [problem for problem in _problems(run) if problem not in known_problems]
    overall = [drop for drop in run.drops if drop.class_name is None]
    by_class = [drop for drop in run.drops if drop.class_name is not None]
    shown = by_class[:most_classes]
    lines += [_drop_line(history, drop) for drop in (*overall, *shown)]
    if len(shown) < len(by_class):
        lines.append(f"and {counted(len(by_class) - len(shown), 'more class')}")
    return [printable(line) for line in lines]


def _problems(run: PastRun) -> list[str]:
    failed = [gate for gate in run.gates if gate.status == "fail" and gate.level == "fail"]
    problems = [f"began to fail: {outcome.gate}" for outcome in failed]
    problems += [f"suspected mistake in the input: {code}" for code in run.suspected_mistakes]
    return problems


def _drop_line(history: HistoryData, drop: Drop) -> str:
    if history.class_metric and drop.class_name is not None:
        metric = history.class_metric
        subject = f"{metric.label} of {drop.class_name}"
    else:
        metric = next(metric for metric in history.metrics if metric.name == drop.metric)
        subject = metric.label
    verb = "rose" if drop.after > drop.before else "fell"
    before = cell(drop.before, metric)
    return f"{subject} {verb} to {cell(drop.after, metric)}, from {before} at {drop.since}"


def day(run: PastRun) -> str:
    """The run's date without its time, or "" if it has none."""
    return datetime.fromisoformat(run.date).date().isoformat() if run.date else ""


def gates_word(run: PastRun) -> str:
    """The run's verdict in a word: FAIL, warn or pass. It is empty for a run without gates."""
    if run.passed is None:
        return ""
    if not run.passed:
        return "FAIL"
    is_clean = all(outcome.status == "pass" for outcome in run.gates)
    return "pass" if is_clean and not run.suspected_mistakes else "warn"


def drop_rule(history: HistoryData) -> str:
    """What counts as a drop."""
    return f"A drop is a loss beyond --min-drop {history.min_drop:g}; it is not tested for noise."
