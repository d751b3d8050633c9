"""The gates as JUnit XML: a suite for each gate, a case for each metric that it checks."""

from typing import Literal
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import printable
from evalkit.render.tables.verdicts import verdict_line
from evalkit.report.data import Leaderboard, ModelEntry, ReportData
from evalkit.report.statistics import Check, Verdict

# JUnit has no warnings. A skipped case shows without failing the build, so it stands in for one.
CaseOutcome = Literal["passed", "failure", "skipped"]
# The attributes of a suite that count elements, each with the tag that it counts.
COUNTED_TAGS = {"tests": "testcase", "failures": "failure", "skipped": "skipped", "errors": "error"}


def render(report: ReportData, style: RenderOptions) -> str:
    """The report's gates, and any models of its leaderboard, as test suites."""
    root = Element("testsuites", name=f"evalkit {report.task}")
    classname = f"evalkit.{report.task}"
    for verdict in report.gates:
        root.append(_gate_suite(verdict, classname))
    if report.leaderboard:
        for entry in report.models:
            root.append(_model_suite(entry, report.leaderboard, classname))

    if not report.gates:  # Jenkins fails a build whose file has no case
        message = "The evaluation finished. No gates were given."
        root.append(_suite_of_one("evaluation", classname, "passed", message))
    elif report.suspected_mistakes and not report.blocked:
        doubts = [printable(warning.message) for warning in report.warnings if warning.suspect]
        message = f"{verdict_line(report)}. {' '.join(doubts)}"
        root.append(_suite_of_one("suspected mistakes", classname, "skipped", message))
    return _document(root)


def refusal(message: str) -> str:
    """The file of a run that ended before its gates were judged."""
    root = Element("testsuites", name="evalkit")
    suite = SubElement(root, "testsuite", name="evaluation")
    case = SubElement(suite, "testcase", classname="evalkit", name="evaluation")
    SubElement(case, "error", message=f"The run was refused. {message}")
    return _document(root)


def _gate_suite(verdict: Verdict, classname: str) -> Element:
    gate = printable(verdict.gate)
    suite = Element("testsuite", name=gate)
    for check in verdict.checks:
        # Some readers merge cases of one name, so the name says which gate this is.
        name = gate
        if len(verdict.checks) > 1:
            name += f": {printable(check.subject)}"
        suite.append(_case(name, classname, _outcome(verdict, check), printable(check.message)))
    return suite


def _outcome(verdict: Verdict, check: Check) -> CaseOutcome:
    if check.status == "pass":
        return "passed"
    if check.status == "fail" and verdict.blocks:
        return "failure"
    return "skipped"


def _model_suite(entry: ModelEntry, board: Leaderboard, classname: str) -> Element:
    """A model that fails is only skipped, because the leader's gates alone decide the build."""
    outcome: CaseOutcome = "passed" if entry.passed else "skipped"
    message = "; ".join(entry.failures) or f"{board.rank_by.name} is {entry.value}"
    return _suite_of_one(printable(f"model {entry.name}"), classname, outcome, printable(message))


def _suite_of_one(name: str, classname: str, outcome: CaseOutcome, message: str) -> Element:
    suite = Element("testsuite", name=name)
    suite.append(_case(name, classname, outcome, message))
    return suite


def _case(name: str, classname: str, outcome: CaseOutcome, message: str) -> Element:
    case = Element("testcase", classname=classname, name=name)
    if outcome == "passed":
        detail = SubElement(case, "system-out")
    else:
        detail = SubElement(case, outcome, message=message)
    detail.text = message
    return case


def _document(root: Element) -> str:
    """The text of the file, with the counts of its cases on the root and on each suite."""
    for element in (root, *root):
        for attribute, tag in COUNTED_TAGS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
