"""A report as one page that needs no network. Its verdict and tables need no script either."""

import base64
import hashlib
import json
import re
from importlib import resources
from typing import Any

import jinja2
from msgspec.structs import replace

from evalkit.render.options import RenderOptions
from evalkit.render.page import heading
from evalkit.render.page.script_data import script_data
from evalkit.render.page.sections import page_sections
from evalkit.render.tables.lead import lead_sentences
from evalkit.render.tables.metrics import printable
from evalkit.render.tables.summary import notes_of, title_of
from evalkit.render.tables.verdicts import gate_sources, overall_status, verdict_line
from evalkit.report.data import ReportData

ASSETS = resources.files("evalkit.render.page") / "assets"
IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)


def render(report: ReportData, style: RenderOptions) -> str:
    """The page, with its styles, script, data and pictures inside it. It ignores `style.full`."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["printable"] = printable
    notes = notes_of(report, replace(style, full=False))
    style = replace(style, full=True)
    report = _with_rounded_thresholds(report)
    sections = page_sections(report, style)
    script = _script()
    return environment.from_string(_asset("page.html")).render(
        report=report,
        title=printable(title_of(report)),
        evaluated=heading.what_was_evaluated(report),
        lead=lead_sentences(report),
        notes=notes,
        footnotes=[note for note in report.display.notes if note not in notes],
        headline=verdict_line(report) if report.gates else "",
        tone=overall_status(report) if report.gates else "",
        sources=gate_sources(report),
        verdicts=heading.verdicts(report, style),
        summary=heading.tiles(report),
        sections=sections,
        styles=_asset("page.css"),
        data=_as_json(script_data(report, sections)),
        script=script,
        script_hash=_policy_hash(script),
    )


def _with_rounded_thresholds(report: ReportData) -> ReportData:
    """A metric that is a threshold has all of a score's digits. The JSON report keeps those."""
    definitions = [
        replace(metric, unit="setting") if metric.unit == "exact" else metric
        for metric in report.definitions
    ]
    return replace(report, definitions=definitions)


def _policy_hash(script: str) -> str:
    """The hash by which the page's Content-Security-Policy allows this one script."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _asset(name: str) -> str:
    return ASSETS.joinpath(name).read_text("utf-8")


def _script() -> str:
    """One script: the modules that main.js imports, and then main.js.

    They share one scope, so their top-level names must differ.
    """
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        source = _asset(name)
        for imported in IMPORT.findall(source):
            if imported not in sources:
                add(imported)
        sources[name] = re.sub(r"(?m)^export ", "", IMPORT.sub("", source))

    add("main.js")
    return "\n".join(sources.values())


def _as_json(data: Any) -> str:
    """JSON with each `<` escaped, so that no user's text can end the element that holds it."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
