"""Whether a difference between two rows is more than chance. Both tests are two-sided."""

import statistics
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import stats

from slotjax.errors import SlotjaxError

RESAMPLES = 9_999
# Sentences in all the resamples that are in memory at once.
_BATCH_SENTENCES = 2**19

# For each run of a row, a (sentences, 2) array whose column sums have F1 as their ratio.
Counts = Sequence[np.ndarray]


def check_same_data(row: str, other: str, checksums: Iterable[str | None]) -> None:
    if len(set(checksums)) > 1:
        raise SlotjaxError(
            f"{row} and {other} are scored on different test data, so they cannot be compared. "
            "Give them the same data, or list them without a comparison: --baseline=none."
        )


def t_test(ours: Sequence[float], theirs: Sequence[float]) -> float | None:
    """Welch's p-value over seeds. None without two seeds on each side, or without any spread."""
    if min(len(ours), len(theirs)) < 2 or len(set(ours)) == len(set(theirs)) == 1:
        return None
    moments = [fact for side in (ours, theirs) for fact in (statistics.mean(side), statistics.stdev(side), len(side))]
    return float(stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue)


def paired_bootstrap(splits: Iterable[tuple[int, Counts, Counts]]) -> float:
    """The p-value of a signed sum, over splits, of the difference between two rows' mean F1."""
    rng = np.random.default_rng(0)
    differences = np.sum([sign * _resampled_differences(ours, theirs, rng) for sign, ours, theirs in splits], axis=0)
    differences = differences.round(9)  # Equal rows must tie, whatever the order of the sums.
    rarer_side = min(np.sum(differences <= 0), np.sum(differences >= 0))
    return min(1.0, 2 * (int(rarer_side) + 1) / (RESAMPLES + 1))


def _resampled_differences(ours: Counts, theirs: Counts, rng: np.random.Generator) -> np.ndarray:
    """Every run of both rows is scored on the same resampled sentences."""
    counts = np.concatenate([*ours, *theirs], axis=1, dtype=np.float64)
    sentences = len(counts)

    def difference(drawn: np.ndarray, axis: int) -> np.ndarray:
        times_drawn = np.apply_along_axis(np.bincount, axis, drawn, minlength=sentences)
        totals = times_drawn.astype(np.float64) @ counts
        f1 = 100 * totals[..., 0::2] / np.maximum(totals[..., 1::2], 1)
        return f1[..., : len(ours)].mean(-1) - f1[..., len(ours) :].mean(-1)

    batch = max(_BATCH_SENTENCES // sentences, 1)
    return stats.bootstrap(
        (np.arange(sentences),), difference, n_resamples=RESAMPLES, batch=batch, method="percentile", rng=rng
    ).bootstrap_distribution
