"""A saved leaderboard that is gated or compared again shows nothing of one model as another's."""

import numpy as np
import pytest

from commands import ROOT, invoke, report, warnings, write_json

pytestmark = pytest.mark.usefixtures("folder")
LABELS = np.array([0] * 90 + [1] * 10)
RECALL = "--gate", "recall >= 0.9"


@pytest.fixture
def board():
    """`careful` leads by accuracy and misses half; `eager` finds all, with 30 false alarms."""
    np.savez("careful.npz", probs=np.r_[[0.1] * 90, [0.9] * 5, [0.2] * 5], labels=LABELS)
    np.savez("eager.npz", logits=np.r_[[-3.5] * 60, [1.0] * 30, [2.0] * 10], labels=LABELS)
    document = report("classify", "careful.npz", "eager.npz", "--models", "--errors")
    assert (document["name"], "hidden_class" in warnings(document)) == ("careful", True)
    return write_json("board.json", document)


def test_compare_gives_the_chosen_model_only_its_own_parts(board):
    chosen = report("compare", board, *RECALL)
    alone = report("classify", "eager.npz")
    assert (chosen["name"], chosen["sweep"], chosen["confusion"]) == ("eager", None, None)
    assert chosen["warnings"] == alone["warnings"]
    assert chosen["settings"]["scores"] == "logits"


def test_a_leaderboard_of_an_earlier_release_is_compared_too():
    chosen = report("compare", ROOT / "tests/fixtures/release_2/leaderboard.json", *RECALL)
    assert (chosen["name"], chosen["sweep"], chosen["warnings"]) == ("eager", None, [])


def test_a_model_that_fails_a_new_gate_is_no_longer_recommended(board):
    document = report("report", board, *RECALL, status=1)
    assert document["leaderboard"]["recommended"] is None
    assert {m["name"]: m["passed"] for m in document["models"]} == {"careful": False, "eager": True}
    assert "recommended" not in invoke("report", board, *RECALL).stdout.lower()
    assert (
        report("report", board, "--gate", "accuracy > 0.9")["leaderboard"]["recommended"]
        == "careful"
    )


def test_compare_gates_quality_and_agreement_together(board):
    np.savez("original.npz", probs=np.r_[[0.1] * 62, [0.9] * 38])
    diffs = report("diff", "original.npz", "careful.npz", "eager.npz", "--models")
    reports = write_json("diffs.json", diffs), board
    assert report("compare", *reports)["name"] == "careful"
    chosen = report("compare", *reports, "--gate", "agreement >= 0.9")
    assert (chosen["name"], chosen["task"]) == ("eager", "classify")
    assert (chosen["metrics"]["accuracy"], chosen["metrics"]["agreement"]) == (0.7, 0.98)
    report("compare", *reports, "--gate", "agreement >= 0.9", "--gate", "accuracy > 0.8", status=1)
    assert invoke("compare", *reports, "--gate", "agreement[*] > 0").exit_code == 2


def test_a_model_without_a_diff_report_fails_a_gate_on_agreement(board):
    write_json("eager.json", report("diff", "careful.npz", "eager.npz"))
    chosen = report("compare", board, "eager.json", "--gate", "agreement >= 0.5")
    assert chosen["name"] == "eager"
    assert "careful" in warnings(chosen)["no_diff_report"]
