"""The gates as JUnit XML: a suite for each gate, a case for each metric that it checks."""

from xml.etree import ElementTree

from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import printable
from evalkit.render.tables.verdicts import verdict_line
from evalkit.report.data import ReportData


def render(report: ReportData, style: RenderOptions) -> str:
    root = ElementTree.Element("testsuites", name=f"evalkit {report.task}")
    for verdict in report.gates:
        gate = printable(verdict.gate)
        suite = ElementTree.SubElement(root, "testsuite", name=gate)
        for check in verdict.checks:
            # Some readers merge cases of one name, so the name says which gate this is.
            name = gate if len(verdict.checks) == 1 else f"{gate}: {printable(check.subject)}"
            case = ElementTree.SubElement(
                suite, "testcase", classname=f"evalkit.{report.task}", name=name
            )
            message = printable(check.message)
            if check.status == "pass":
                ElementTree.SubElement(case, "system-out").text = message
            else:  # JUnit has no warnings; a skipped case shows without failing the build
                tag = "failure" if verdict.blocks and check.status == "fail" else "skipped"
                ElementTree.SubElement(case, tag, message=message).text = message
    if report.leaderboard:  # only the leader's gates decide the build
        for entry in report.models:
            text = printable(
                "; ".join(entry.failures) or f"{report.leaderboard.rank_by.name} is {entry.value}"
            )
            _add_suite(
                root,
                report,
                printable(f"model {entry.name}"),
                "system-out" if entry.passed else "skipped",
                text,
            )
    if not report.gates:  # Jenkins fails a build whose file has no case
        _add_suite(
            root,
            report,
            "evaluation",
            "system-out",
            "The evaluation finished. No gates were given.",
        )
    elif report.suspected_mistakes and not report.blocked:
        doubts = " ".join(printable(n.message) for n in report.warnings if n.suspect)
        _add_suite(
            root, report, "suspected mistakes", "skipped", f"{verdict_line(report)}. {doubts}"
        )
    for element in (root, *root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
        element.set("errors", "0")
    return _document(root)


def _add_suite(
    root: ElementTree.Element, report: ReportData, name: str, tag: str, text: str
) -> None:
    """Add a test suite that has a single test case."""
    suite = ElementTree.SubElement(root, "testsuite", name=name)
    case = ElementTree.SubElement(suite, "testcase", classname=f"evalkit.{report.task}", name=name)
    ElementTree.SubElement(case, tag, {"message": text} if tag == "skipped" else {}).text = text


def refusal(message: str) -> str:
    """The file of a run that ended before its gates were judged."""
    counts = {"tests": "1", "failures": "0", "skipped": "0", "errors": "1"}
    root = ElementTree.Element("testsuites", {"name": "evalkit"} | counts)
    suite = ElementTree.SubElement(root, "testsuite", {"name": "evaluation"} | counts)
    case = ElementTree.SubElement(suite, "testcase", classname="evalkit", name="evaluation")
    ElementTree.SubElement(case, "error", message=f"The run was refused. {message}")
    return _document(root)


def _document(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
