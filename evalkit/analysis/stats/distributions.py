"""The textbook intervals and tests that the analysis is built from. Intervals are 95% ones."""

import numpy as np

ALPHA = 0.05  # the error rate of an interval or a test
TAIL = ALPHA / 2
FEW_SAMPLES = 20  # the spread of fewer samples does not show how uncertain a metric is
MOST_FREEDOM = 1e9  # with so many degrees of freedom, Student's t is the normal distribution


def exact_interval(successes: float, trials: float) -> tuple[float, float]:
    """The exact interval of a proportion (Clopper and Pearson, 1934).

    It uses quantiles of the beta distribution, so the counts need not be whole numbers.
    """
    from scipy.special import betaincinv

    failures = trials - successes
    lower = 0.0
    upper = 1.0
    if successes > 0:
        lower = float(betaincinv(successes, failures + 1, TAIL))
    if failures > 0:
        upper = float(betaincinv(successes + 1, failures, 1 - TAIL))
    return lower, upper


def exact_interval_of_score(
    value: float, trials: int, limits: tuple[float, float]
) -> tuple[float, float]:
    """The exact interval of a bounded score, as if it were a share of so many trials.

    The share is the value's place between the lowest and the highest possible value. So an MCC
    of 0.8, on its range from -1 to 1, counts as 90% of the trials.
    """
    lowest, highest = limits
    span = highest - lowest
    share = min((value - lowest) / span, 1)
    lower, upper = exact_interval(share * trials, trials)
    return lowest + lower * span, lowest + upper * span


def sign_test(lost: float, gained: float) -> float:
    """The one-sided p-value of McNemar's exact test, which is a sign test of the changed samples.

    It is the chance of so few gains, if a change were as likely to be a gain as a loss.
    """
    from scipy.special import betainc

    if not lost:
        return 1.0
    return float(betainc(lost, gained + 1, 0.5))


def paired_interval(lost: float, gained: float, trials: float) -> tuple[float, float]:
    """The interval of a difference of two paired proportions (Agresti and Min, 2005).

    It is Wald's interval, after adding half a trial to each of the four cells.
    """
    total = trials + 2
    centre = (gained - lost) / total
    deviation = np.sqrt((lost + gained + 1) / total - centre**2)
    margin = critical_t(np.inf) * deviation / np.sqrt(total)
    return float(max(centre - margin, -1)), float(min(centre + margin, 1))


def unpaired_interval(
    after: float, before: float, trials: int, limits: tuple[float, float]
) -> tuple[float, float]:
    """The interval of a difference of two independent bounded scores, each over so many trials.

    It combines their exact intervals by the square-and-add method (Newcombe, 1998).
    """
    lower_after, upper_after = exact_interval_of_score(after, trials, limits)
    lower_before, upper_before = exact_interval_of_score(before, trials, limits)
    reach_down = float(np.hypot(after - lower_after, upper_before - before))
    reach_up = float(np.hypot(upper_after - after, before - lower_before))
    change = after - before
    return change - reach_down, change + reach_up


def shows_rate(
    share: np.ndarray, trials: np.ndarray | float, rate: float, level: float
) -> np.ndarray:
    """Whether each observed share shows that the true rate is at least `rate`.

    This is the exact one-sided binomial test, with the error rate `level`.
    """
    from scipy.special import betainc

    successes = share * trials
    failures = trials - successes
    # betainc is undefined for no successes, and those show nothing anyway.
    p_value = betainc(np.maximum(successes, 1e-9), failures + 1, rate)
    return (successes > 0) & (p_value <= level)


def critical_t(freedom: float) -> float:
    """The 97.5th percentile of Student's t with these degrees of freedom. It is 1.96 for inf."""
    from scipy.special import stdtrit

    return float(stdtrit(min(freedom, MOST_FREEDOM), 1 - TAIL))


def t_below(statistic: float, freedom: int) -> float:
    """The chance that Student's t with these degrees of freedom lies below the statistic."""
    from scipy.special import stdtr

    return float(stdtr(freedom, statistic))


def small_sample_factor(samples: int) -> float:
    """How much wider an interval is by Student's t than by the normal distribution."""
    freedom = max(samples - 1, 1)
    return critical_t(freedom) / critical_t(np.inf)


def design_effect(sizes: np.ndarray, successes: np.ndarray, wary: bool = False) -> float:
    """How many times larger the variance of a share is because its entries come in clusters.

    This is Kish's design effect, estimated as by Rao and Scott (1992) from the entries and the
    successes of each cluster. The entries divided by it are the effective sample size.

    Few clusters cannot show how alike their entries are, so these are taken to be identical. A
    share of 0 or 1 cannot show it either. Its entries are taken to be identical if `wary`, and
    independent otherwise.
    """
    total = sizes.sum()
    clusters = np.count_nonzero(sizes)
    share = successes.sum() / total
    if_identical = float(sizes @ sizes / total)
    if clusters < FEW_SAMPLES:
        return if_identical
    if share in (0, 1):
        return if_identical if wary else 1.0
    residuals = successes - share * sizes
    clustered_variance = (residuals**2).sum() * clusters / (clusters - 1)
    binomial_variance = total * share * (1 - share)
    return float(np.clip(clustered_variance / binomial_variance, 1, if_identical))
