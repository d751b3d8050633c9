"""Whether the truth and the predictions number their classes differently.

It is judged by the confusion matrix. A good model that is misnumbered becomes far better than
chance when its classes get other numbers, one to one. A weak model does not: its mistakes scatter,
or it sends several classes to one.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from evalkit.errors import short_list
from evalkit.io.classes.presets import PRESETS
from evalkit.io.fields import Id
from evalkit.warning_codes import ReportWarning, make_warning

LOG_ODDS = math.log(10_000)  # the odds against chance that a renumbering must reach
LEAST_MISTAKES = 3  # with fewer, no renumbering is tried
LEAST_SAMPLES = 20  # of each class, to tell a swap of a few classes from bad luck

# A renumbering is much better if it gets a good share of the samples right, and gains enough.
GOOD_SHARE = 0.6
LEAST_GAIN = 0.2
# Among many classes a fair share is enough, if it is so many times the earlier one and chance.
FAIR_SHARE = 0.35
FAIR_FACTOR = 4

# A class is swapped if at least the first share is predicted as one other class, and at most the
# second as itself.
SWAPPED_SHARE = 0.6
KEPT_SHARE = 0.1

LEAST_DISPLACED = 5  # samples of a class that are predicted as a number which the truth lacks
MOVES_PER_SHARED_ANSWER = 10  # with more moves than this for each, shared answers are just noise
MOST_PAIRS = 12  # in an option that a person would type
LARGEST_ID = 1 << 62  # leaves room for a shift in a 64-bit integer


class ConfusionCells(NamedTuple):
    """The cells of a confusion matrix that are not empty, by class id."""

    true: np.ndarray
    predicted: np.ndarray
    size: np.ndarray  # the number of independent samples, or the effective number

    def totals(self, side: np.ndarray) -> Counter[int]:
        """The samples of each class, given a class for each cell, such as `true` or `predicted`."""
        ids, position = np.unique(side, return_inverse=True)
        sizes = np.bincount(position, self.size)
        return Counter(dict(zip(ids.tolist(), sizes, strict=True)))


def cells_of_objects(cells: np.ndarray, ids: Sequence[Id]) -> ConfusionCells | None:
    """The cells by class id, without the background. None unless the ids are whole numbers.

    Each row of `cells` has the true class's position in `ids`, the predicted one's, and a count.
    The position after the last id is the background.
    """
    if not all(isinstance(class_id, int) and abs(class_id) < LARGEST_ID for class_id in ids):
        return None
    is_between_classes = (cells[:, :2] < len(ids)).all(axis=1)
    true, predicted, count = cells[is_between_classes].T
    id_at = np.array(ids)
    return ConfusionCells(id_at[true], id_at[predicted], count)


def is_beyond_chance(right: float, total: float, chance: float, alternatives: float = 0.0) -> bool:
    """Whether so many right answers are too many to be luck, if each has this chance.

    By Chernoff's bound, the binomial tail is at most exp(-total * D), where D is the
    Kullback-Leibler divergence of the observed share from the chance. `alternatives` is the
    logarithm of how many numberings were tried, which the union bound allows for.
    """
    share = right / total
    if chance == 0:
        return share > 0 and total >= LEAST_SAMPLES
    if share <= chance:
        return False
    divergence = share * math.log(share / chance)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - chance))
    return total * divergence >= alternatives + LOG_ODDS


def is_much_better(after: float, before: float, chance: float) -> bool:
    """Whether a share of right answers rose from a poor one to a good one."""
    if after >= GOOD_SHARE:
        return after - before >= LEAST_GAIN - 1e-9  # 0.6 - 0.4 is just under 0.2 in floats
    return after >= max(FAIR_SHARE, FAIR_FACTOR * max(before, chance))


def numbering_warnings(
    cells: ConfusionCells,
    noun: str,
    names: Mapping[Id, str],
    has_fixed_classes: bool = False,
    written: Mapping[int, Id] | None = None,
) -> list[ReportWarning]:
    """A warning if another numbering of the classes fits far better.

    `has_fixed_classes` says that the predictions have a column for each class, so that each of
    their numbers is a real class. `written` has the number that the predictions' file gives each
    class, where that differs from its id.
    """
    if cells.size[cells.true != cells.predicted].sum() < LEAST_MISTAKES:
        return []
    search = _RenumberingSearch(cells)
    renumbering = search.find(has_fixed_classes)
    if renumbering is None:
        return []
    if written is None:
        class_map = _class_map(renumbering, set(search.pred_counts))
    else:
        class_map = _class_map_as_written(renumbering, written)
    advice = f"--class-map {class_map}" if class_map else "--pred-names or --class-map"
    after = search.share_right(renumbering)
    message = (
        f"{search.before:.0%} of the {noun} are predicted as their true class, and {after:.0%} "
        f"would be with the classes numbered another way{_examples(renumbering, names)}. If "
        f"the two sides number their classes differently, pass {advice}."
    )
    return [make_warning(renumbering.code, message)]


class _Renumbering(NamedTuple):
    """Another way to number the classes of one side."""

    code: str  # of the warning that suggests it
    pairs: dict[int, int]  # the new number of each class that moves
    alternatives: float = 0  # the logarithm of how many like it were tried
    short_form: str = ""  # for --class-map, if it has one
    is_of_truth: bool = False  # it renumbers the truth, and not the predictions


class _UsualAnswer(NamedTuple):
    """What the model most often predicts for one true class."""

    answer: int
    share: float  # of that class's samples


class _RenumberingSearch:
    """Tries other numberings on one confusion matrix."""

    def __init__(self, cells: ConfusionCells) -> None:
        self.cells = cells
        self.total = float(cells.size.sum())
        # The samples of each class: in the truth, in the predictions, and rightly predicted.
        self.support = cells.totals(cells.true)
        self.pred_counts = cells.totals(cells.predicted)
        on_diagonal = cells.true == cells.predicted
        diagonal = zip(cells.true[on_diagonal].tolist(), cells.size[on_diagonal], strict=True)
        self.right = Counter(dict(diagonal))
        self.before = sum(self.right.values()) / self.total  # the share that is right as it is
        self.usual = self._usual_answers()

    def _usual_answers(self) -> dict[int, _UsualAnswer]:
        """The usual answer of each true class that gives a fair share of its samples to one."""
        cells = self.cells
        ids = np.array(sorted(self.support))
        supports = np.array([self.support[class_id] for class_id in ids.tolist()])
        row_total = supports[ids.searchsorted(cells.true)]  # for each cell
        largest_first = np.argsort(-cells.size, kind="stable")
        is_large = cells.size[largest_first] > FAIR_SHARE * row_total[largest_first]
        usual: dict[int, _UsualAnswer] = {}
        for cell in largest_first[is_large].tolist():
            share = float(cells.size[cell] / row_total[cell])
            usual.setdefault(int(cells.true[cell]), _UsualAnswer(int(cells.predicted[cell]), share))
        return usual

    def find(self, has_fixed_classes: bool) -> _Renumbering | None:
        """The plainest renumbering that the evidence supports, or None."""
        for renumbering in chain(self._shifts(), self._presets()):
            if self._wins(renumbering):
                return renumbering
        if not has_fixed_classes and (displaced := self._displaced()):
            return displaced
        permutation = self._one_to_one()
        if self._is_permuted(permutation):
            return permutation
        return None

    def share_right(self, renumbering: _Renumbering) -> float:
        """The share of the samples that are right after a renumbering."""
        truth, preds = self._renumbered(renumbering)
        return float(self.cells.size[truth == preds].sum() / self.total)

    def _renumbered(self, renumbering: _Renumbering) -> tuple[np.ndarray, np.ndarray]:
        """The true and the predicted class of each cell after a renumbering."""
        if renumbering.is_of_truth:
            return _moved(self.cells.true, renumbering.pairs), self.cells.predicted
        return self.cells.true, _moved(self.cells.predicted, renumbering.pairs)

    def _wins(self, renumbering: _Renumbering) -> bool:
        """Whether a renumbering makes the model much better, and better than luck could."""
        truth, preds = self._renumbered(renumbering)
        support = self.cells.totals(truth)
        pred_counts = self.cells.totals(preds)
        # The agreement that chance gives with these totals, as in Cohen's kappa.
        chance = sum(support[n] * pred_counts[n] for n in support) / self.total**2
        # Where a class's new number was chosen from the data, its first sample is no evidence.
        fitted = len(renumbering.pairs) if renumbering.alternatives else 0
        right = self.share_right(renumbering) * self.total - fitted
        total = self.total - fitted
        if total < LEAST_SAMPLES / 2 or not is_much_better(right / total, self.before, chance):
            return False
        return is_beyond_chance(right, total, chance, renumbering.alternatives)

    def _shifts(self) -> Iterator[_Renumbering]:
        """A shift by one, if the predictions' numbers reach one beyond those of the truth.

        A weak model of ordered grades is often one off too, but stays within their range.
        """
        if min(self.pred_counts) + 1 == min(self.support):
            yield self._shift(+1)
        if max(self.pred_counts) - 1 == max(self.support):
            yield self._shift(-1)

    def _shift(self, step: int) -> _Renumbering:
        pairs = {class_id: class_id + step for class_id in self.pred_counts}
        return _Renumbering("labels_shifted", pairs, short_form=f"{step:+}")

    def _presets(self) -> Iterator[_Renumbering]:
        """The presets of --class-map, for each side whose numbers are too high to count from 0."""
        for name, preset in PRESETS.items():
            class_count = len(preset.pairs)
            # Presets come in pairs. The one that numbers the classes from 0 gives the usual report.
            if set(preset.pairs.values()) != set(range(class_count)):
                continue
            if max(self.pred_counts) >= class_count:
                pairs = {n: preset.pairs.get(n, -1) for n in self.pred_counts}
                yield _Renumbering("class_numbering", pairs, short_form=name)
            if max(self.support) >= class_count:
                pairs = {n: preset.pairs.get(n, -1) for n in self.support}
                yield _Renumbering(
                    "class_numbering", pairs, short_form=f"truth:{name}", is_of_truth=True
                )

    def _displaced(self) -> _Renumbering | None:
        """Pair the numbers that only the predictions have with those that only the truth has.

        An example is a mask that marks with 255 what the truth marks with 1.
        """
        only_true = self.support.keys() - self.pred_counts.keys()
        only_predicted = self.pred_counts.keys() - self.support.keys()
        pairs = {}
        for true in only_true:
            if true not in self.usual:
                continue
            answer, share = self.usual[true]
            count = share * self.support[true]
            is_most_of_both = share >= 0.5 and count >= self.pred_counts[answer] / 2
            if answer in only_predicted and is_most_of_both and count >= LEAST_DISPLACED:
                pairs[answer] = true
        if not pairs or pairs.keys() != only_predicted:
            return None
        is_any_class_right = any(2 * self.right[n] >= self.support[n] for n in self.support)
        if len(pairs) == 1 and not is_any_class_right:  # the model may give only one answer
            return None
        return _Renumbering("class_numbering", pairs)

    def _one_to_one(self) -> _Renumbering:
        """Pair each class with its usual answer, unless that is another class's usual one too."""
        classes_of_answer = defaultdict(list)
        for true, usual in self.usual.items():
            classes_of_answer[usual.answer].append(true)
        pairs = {}
        shared_answers = []
        for answer, classes in classes_of_answer.items():
            if len(classes) > 1:
                shared_answers.append(answer)
            elif classes[0] != answer:
                pairs[answer] = classes[0]

        # A weak model of grades may call 1 a 2, 2 a 3, and 3 a 3 too. Such a chain of moves that
        # ends in a shared answer is a bias and not a numbering, so it is dropped.
        if len(shared_answers) * MOVES_PER_SHARED_ANSWER >= len(pairs) or _is_shift(pairs):
            pending = shared_answers
            while pending:
                answer = pending.pop()
                pairs.pop(answer, None)
                pending += [true for true in classes_of_answer[answer] if true in pairs]
        log_permutations = math.lgamma(len(self.support) + 1)  # ln(n!) for n classes
        return _Renumbering("classes_permuted", pairs, alternatives=log_permutations)

    def _is_permuted(self, permutation: _Renumbering) -> bool:
        if len(permutation.pairs) < 2:
            return False
        if len(self.support.keys() | self.pred_counts.keys()) == 2:
            # An untrained model of two classes is often on the wrong side, but not nearly always.
            return self._has_swapped_cycle(permutation, 1 - KEPT_SHARE)
        return self._wins(permutation) or self._has_swapped_cycle(permutation, SWAPPED_SHARE)

    def _has_swapped_cycle(self, permutation: _Renumbering, least_share: float) -> bool:
        """Whether a few classes have plainly changed places, in a model that is otherwise good."""
        swaps = {}
        for answer, true in permutation.pairs.items():
            support = self.support[true]
            has_moved = self.usual[true].share >= least_share
            has_left = self.right[true] <= KEPT_SHARE * support
            if has_moved and has_left and support >= LEAST_SAMPLES:
                swaps[answer] = true
        return _has_cycle(swaps) and self.share_right(permutation) >= GOOD_SHARE


def _moved(classes: np.ndarray, pairs: dict[int, int]) -> np.ndarray:
    ids, position = np.unique(classes, return_inverse=True)
    new_ids = np.array([pairs.get(class_id, class_id) for class_id in ids.tolist()])
    return new_ids[position]


def _is_shift(pairs: dict[int, int]) -> bool:
    """Whether all classes move by the same step."""
    return len({true - answer for answer, true in pairs.items()}) == 1


def _has_cycle(moves: dict[int, int]) -> bool:
    """Whether any moves remain when those at the ends of chains are removed, again and again."""
    while True:
        remaining = {source: target for source, target in moves.items() if target in moves}
        if len(remaining) == len(moves):
            return bool(moves)
        moves = remaining


def _class_map(renumbering: _Renumbering, predicted_ids: set[int]) -> str:
    """The value for --class-map, or "" if it would be too long to type."""
    if renumbering.short_form:
        return renumbering.short_form
    if len(renumbering.pairs) > MOST_PAIRS:
        return ""
    moves = sorted(renumbering.pairs.items())
    counts_from_zero = predicted_ids == set(range(len(predicted_ids)))
    if counts_from_zero and not predicted_ids.issuperset(renumbering.pairs.values()):
        # The predictions have the usual numbers, so it is the truth that should change.
        return "truth:" + ",".join(f"{true}={answer}" for answer, true in moves)
    return ",".join(f"{answer}={true}" for answer, true in moves)


def _class_map_as_written(renumbering: _Renumbering, written: Mapping[int, Id]) -> str:
    """The value for --class-map, in the numbers of the predictions' file. "" if there is none."""
    if renumbering.is_of_truth:
        return ""
    moves = []
    for answer, true in sorted(renumbering.pairs.items()):
        if answer in written:
            moves.append(f"{written[answer]}={true}")
    if len(moves) > MOST_PAIRS:
        return ""
    return ",".join(moves)


def _examples(renumbering: _Renumbering, names: Mapping[Id, str]) -> str:
    """A few of the moves in brackets, or "" if the short form says it all."""
    if renumbering.short_form:
        return ""
    by_true_class = sorted(renumbering.pairs.items(), key=lambda pair: pair[1])
    moves = [
        f"{names.get(true, true)} is predicted as {names.get(answer, answer)}"
        for answer, true in by_true_class
    ]
    return f" ({short_list(moves, 3)})"
