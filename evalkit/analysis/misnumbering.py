"""Whether two sides number their classes differently, judged by the confusion matrix.

A good model that is misnumbered has a signature: giving its classes other numbers, one to one,
makes it far better than chance. A weak model scatters, or sends several classes to one.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evalkit.errors import short_list
from evalkit.io.classes.presets import PRESETS
from evalkit.io.fields import Id
from evalkit.warning_codes import ReportWarning, make_warning

LOG_ODDS = math.log(10_000)  # against chance, beyond what trying many numberings explains
GOOD_SHARE, LEAST_GAIN = 0.6, 0.2  # of the samples that a renumbering gets right, and wins
FAIR_SHARE, FAIR_FACTOR = 0.35, 4  # enough among many classes, if so many times better
SWAPPED_SHARE, KEPT_SHARE = 0.6, 0.1  # of a swapped class: in the other's column, and in its own
LEAST_SAMPLES = 20  # of each class, to tell a swap of a few classes from bad luck
MOST_PAIRS = 12  # in an option that a person would type


class ConfusionCells(NamedTuple):
    """The cells of a confusion matrix that are not empty, by class id."""

    true: np.ndarray
    predicted: np.ndarray
    size: np.ndarray  # in independent samples, or in what they are worth

    def totals(self, side: np.ndarray) -> Counter[int]:
        """The count of each class of `true` or of `predicted`."""
        ids, position = np.unique(side, return_inverse=True)
        return Counter(dict(zip(ids.tolist(), np.bincount(position, self.size), strict=True)))


class _Renumbering(NamedTuple):
    pairs: dict[int, int]  # the true class of each predicted one that moves
    alternatives: float  # the logarithm of how many like it were tried
    flag: str = ""  # its short form for --class-map
    is_of_truth: bool = False  # `pairs` give the predicted class of each true one


def is_beyond_chance(right: float, total: float, chance: float, alternatives: float = 0.0) -> bool:
    """By Chernoff's bound on a binomial tail, and the union bound over e^alternatives tries."""
    share = right / total
    if not 0 < chance < share:
        return chance == 0 < share and total >= LEAST_SAMPLES
    divergence = share * math.log(share / chance)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - chance))
    return total * divergence >= alternatives + LOG_ODDS


def is_much_better(after: float, before: float, chance: float) -> bool:
    """Whether a share of right answers rose from a poor one to a good one."""
    if after >= GOOD_SHARE:
        return after - before >= LEAST_GAIN - 1e-9
    return after >= max(FAIR_SHARE, FAIR_FACTOR * max(before, chance))


def numbering_warnings(
    cells: ConfusionCells,
    noun: str,
    names: Mapping[Id, str],
    has_fixed_classes: bool = False,
    written: Mapping[int, Id] | None = None,
) -> list[ReportWarning]:
    """A warning if another numbering of the classes fits far better.

    `has_fixed_classes`: the predictions have a column for each class, so each number is a class.
    `written` has the number that the predictions' file gives each class, if that is another.
    """
    if not len(cells.size) or cells.size[cells.true != cells.predicted].sum() < 3:
        return []
    table = _Table(cells)
    for code, renumbering in table.candidates(has_fixed_classes):
        after = table.share_right(renumbering)
        flag = _flag(renumbering, table) if written is None else _pairs_flag(renumbering, written)
        advice = f"--class-map {flag}" if flag else "--pred-names or --class-map"
        message = (
            f"{table.before:.0%} of the {noun} are predicted as their true class, and {after:.0%} "
            f"would be with the classes numbered another way{_examples(renumbering, names)}. If "
            f"the two sides number their classes differently, pass {advice}."
        )
        return [make_warning(code, message)]
    return []


class _Table:
    def __init__(self, cells: ConfusionCells) -> None:
        self.cells = cells
        self.total = float(cells.size.sum())
        self.support = cells.totals(cells.true)
        self.guesses = cells.totals(cells.predicted)
        on_diagonal = cells.true == cells.predicted
        self.right = Counter(
            dict(zip(cells.true[on_diagonal].tolist(), cells.size[on_diagonal], strict=True))
        )
        self.before = sum(self.right.values()) / self.total
        # For each true class whose samples mostly get one answer: that answer, and their share.
        self.usual: dict[int, tuple[int, float]] = {}
        ids = np.array(sorted(self.support))
        rows = np.array([self.support[n] for n in ids.tolist()])[ids.searchsorted(cells.true)]
        by_size = np.argsort(-cells.size, kind="stable")
        for cell in by_size[cells.size[by_size] > FAIR_SHARE * rows[by_size]].tolist():
            answer = int(cells.predicted[cell]), float(cells.size[cell] / rows[cell])
            self.usual.setdefault(int(cells.true[cell]), answer)

    def candidates(self, has_fixed_classes: bool) -> Iterator[tuple[str, _Renumbering]]:
        """The renumberings that the evidence supports, each with its code; the plainest first."""
        for code, renumbering in self._named():
            if self._wins(renumbering):
                yield code, renumbering
        if not has_fixed_classes and (displaced := self._displaced()):
            yield "class_numbering", displaced
        best = self._one_to_one()
        if len(best.pairs) < 2:
            return
        if len(self.support.keys() | self.guesses.keys()) == 2:
            # An untrained model of two classes is often on the wrong side, but not nearly always.
            if self._has_swapped_cycle(best.pairs, 1 - KEPT_SHARE):
                yield "classes_permuted", best
        elif self._wins(best) or self._has_swapped_cycle(best.pairs, SWAPPED_SHARE):
            yield "classes_permuted", best

    def share_right(self, renumbering: _Renumbering) -> float:
        """The share of the samples that are right after a renumbering."""
        true, predicted = self._sides(renumbering)
        return float(self.cells.size[true == predicted].sum() / self.total)

    def _sides(self, renumbering: _Renumbering) -> tuple[np.ndarray, np.ndarray]:
        true, predicted, _ = self.cells
        ids, position = np.unique(
            true if renumbering.is_of_truth else predicted, return_inverse=True
        )
        moved = np.array([renumbering.pairs.get(n, n) for n in ids.tolist()])[position]
        return (moved, predicted) if renumbering.is_of_truth else (true, moved)

    def _wins(self, renumbering: _Renumbering) -> bool:
        true, predicted = self._sides(renumbering)
        support = self.cells.totals(true)
        guesses = self.cells.totals(predicted)
        chance = sum(support[n] * guesses[n] for n in support) / self.total**2
        # A class's answer is chosen from the data, so its first sample is no evidence.
        chosen = len(renumbering.pairs) if renumbering.alternatives else 0
        right = self.share_right(renumbering) * self.total - chosen
        total = self.total - chosen
        if total < LEAST_SAMPLES / 2 or not is_much_better(right / total, self.before, chance):
            return False
        return is_beyond_chance(right, total, chance, renumbering.alternatives)

    def _named(self) -> Iterator[tuple[str, _Renumbering]]:
        """Shifts that the ranges of the two sides call for, and the presets that fit their ids."""
        true, predicted = set(self.support), set(self.guesses)
        for shift in (1, -1):
            # A weak grader is one off too, but stays within the range of the labels.
            end = min if shift == 1 else max
            if end(predicted) + shift == end(true):
                pairs = {n: n + shift for n in predicted}
                yield "labels_shifted", _Renumbering(pairs, 0, f"{shift:+}")
        for name, preset in PRESETS.items():
            # Of a pair of presets, the one that numbers the classes from 0 gives the usual report.
            if set(preset.pairs.values()) == set(range(len(preset.pairs))):
                for side, is_of_truth, prefix in ((predicted, False, ""), (true, True, "truth:")):
                    pairs = {n: preset.pairs.get(n, -1) for n in side}
                    if max(side) >= len(preset.pairs):
                        yield "class_numbering", _Renumbering(pairs, 0, prefix + name, is_of_truth)

    def _displaced(self) -> _Renumbering | None:
        """Numbers that only the truth has, which each get one that only the predictions have."""
        unpredicted = self.support.keys() - self.guesses.keys()
        strays = self.guesses.keys() - self.support.keys()
        pairs = {}
        for true in unpredicted:
            answer, share = self.usual.get(true, (true, 0))
            count = share * self.support[true]
            if answer in strays and share >= 0.5 and count >= max(5, self.guesses[answer] / 2):
                pairs[answer] = true
        others_right = any(2 * self.right[n] >= self.support[n] for n in self.support)
        if not pairs or pairs.keys() != strays or not (others_right or len(pairs) > 1):
            return None
        return _Renumbering(pairs, 0)

    def _one_to_one(self) -> _Renumbering:
        """Each class with its usual answer, unless that answer is another class's too."""
        claims = Counter(answer for answer, _ in self.usual.values())
        pairs = {
            answer: true
            for true, (answer, _) in self.usual.items()
            if answer != true and claims[answer] == 1
        }
        # A chain of moves that runs into a shared answer is a bias, as a weak grader's is.
        blocked = [answer for answer, count in claims.items() if count > 1]
        if len(blocked) * 10 >= len(pairs) or self._is_shift(pairs):
            while blocked:
                target = blocked.pop()
                sources = [true for true, (answer, _) in self.usual.items() if answer == target]
                pairs.pop(target, None)
                blocked += [true for true in sources if true in pairs]
        return _Renumbering(pairs, math.lgamma(len(self.support) + 1))

    @staticmethod
    def _is_shift(pairs: dict[int, int]) -> bool:
        return len({true - answer for answer, true in pairs.items()}) == 1

    def _has_swapped_cycle(self, pairs: dict[int, int], least_share: float) -> bool:
        """Whether a few classes have plainly changed places, in a model that is otherwise good."""
        plain = {
            answer: true
            for answer, true in pairs.items()
            if self.usual[true][1] >= least_share
            and self.right[true] <= KEPT_SHARE * self.support[true]
            and self.support[true] >= LEAST_SAMPLES
        }
        while ends := [answer for answer, true in plain.items() if true not in plain]:
            for answer in ends:
                del plain[answer]
        return bool(plain) and self.share_right(_Renumbering(pairs, 0)) >= GOOD_SHARE


def _flag(renumbering: _Renumbering, table: _Table) -> str:
    """The value for --class-map, or nothing if it would be too long to type."""
    pairs = renumbering.pairs
    if renumbering.flag or len(pairs) > MOST_PAIRS:
        return renumbering.flag
    counts_from_zero = set(table.guesses) == set(range(len(table.guesses)))
    if counts_from_zero and not set(pairs.values()) <= set(table.guesses):
        return "truth:" + ",".join(f"{true}={answer}" for answer, true in sorted(pairs.items()))
    return ",".join(f"{answer}={true}" for answer, true in sorted(pairs.items()))


def _pairs_flag(renumbering: _Renumbering, written: Mapping[int, Id]) -> str:
    """As `_flag`, but from the numbers that the predictions' file has."""
    moves = [(written[n], true) for n, true in sorted(renumbering.pairs.items()) if n in written]
    if renumbering.is_of_truth or len(moves) > MOST_PAIRS:
        return ""
    return ",".join(f"{number}={true}" for number, true in moves)


def _examples(renumbering: _Renumbering, names: Mapping[Id, str]) -> str:
    if renumbering.flag:
        return ""
    moves = [
        f"{names.get(true, true)} is predicted as {names.get(answer, answer)}"
        for answer, true in sorted(renumbering.pairs.items(), key=lambda pair: pair[1])
    ]
    return f" ({short_list(moves, 3)})"


def cells_of_objects(cells: np.ndarray, ids: Sequence[Id]) -> ConfusionCells | None:
    """From (cells, 3) positions and counts, without the background. None for ids that are text."""
    if not all(isinstance(class_id, int) and abs(class_id) < 1 << 62 for class_id in ids):
        return None
    true, predicted, count = cells[(cells[:, :2] < len(ids)).all(axis=1)].T
    by_position = np.array(ids)
    return ConfusionCells(by_position[true], by_position[predicted], count)
