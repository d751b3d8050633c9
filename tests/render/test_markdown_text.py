"""Markdown shows users' text as it is, and can be read without being rendered."""

import random
import re

import pytest
from markdown_it import MarkdownIt

from commands import SAMPLES, invoke
from evalkit.render.markdown import table_text
from evalkit.render.markdown_text import code, inline, paragraph
from evalkit.render.tables.text_table import TextTable

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"ab1 *_`~[]()<>|&\\#!@:$-+=.", "  ", "**", "http://", "&amp;", "<b>", "[x](y)", "1."]


def shown(document):
    """The text of each line or cell, and the kinds of block, once Markdown has read it."""
    texts = []
    blocks = []
    for token in PARSER.parse(document):
        if token.type == "inline":
            assert {part.type for part in token.children} <= {"text", "code_inline"}, document
            texts.append("".join(part.content for part in token.children))
        elif not token.type.endswith("_close"):
            blocks.append(token.type)
    return texts, blocks


def test_any_text_comes_out_as_it_went_in():
    rng = random.Random(0)
    for _ in range(1500):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 7))).strip()
        if not text:
            continue
        assert shown(paragraph(text)) == ([text], ["paragraph_open"])
        assert shown(f"x {code(text)}")[0] == [f"x {text}"]
        assert shown(table_text(TextTable("", ["a", "b"], [[text, "1"]])))[0][2:] == [text, "1"]


@pytest.mark.parametrize(
    "word", ["@octocat", "#12", ":smile:", "$x$", "a@b.org", "www.b.org", "!3"]
)
def test_what_only_the_hosts_act_on_is_set_as_code(word):
    assert re.fullmatch("see `[^`]+`:?", inline(f"see {word}"))


@pytest.mark.parametrize(
    "text", ["mAP@.50 and mAR@100", "recall[fiber_cable] is 0.1, and must be >= 0.2", "R & D <= 5%"]
)
def test_usual_text_is_left_alone(text):
    assert paragraph(text) == text


def test_a_report_reads_well_as_plain_text():
    street = SAMPLES / "coco.json", SAMPLES / "dets.json"
    text = invoke("detect", *street, "--gate", "ap[*] >= 0.9", "--format", "markdown").stdout
    assert "- **FAIL** `ap[*] >= 0.9`" in text
    assert "&#" not in text
    assert "\\" not in text
    for table in re.findall(r"(?m)(?:^\|.*\n)+", text):
        assert len({len(line) for line in table.splitlines()}) == 1
