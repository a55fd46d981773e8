"""The PyTorch peer's CRF, in NumPy, whose calls cost a fraction of PyTorch's.

Arrays are (word, tag, sentence), and have no padding. Tag 0 is `O`; then come each slot's `B-` and `I-`.
"""

import itertools

import numpy as np


class Crf:
    def __init__(self, transitions: np.ndarray, start: np.ndarray, end: np.ndarray, sharpness: float) -> None:
        tag = np.arange(len(start))
        inside = (tag > 0) & (tag % 2 == 0)
        allowed = ~inside | ((tag[:, None] + 1) // 2 == (tag + 1) // 2)
        self.moves = np.where(allowed, transitions, -np.inf)
        self.start, self.end, self.sharpness = np.where(inside, -np.inf, start)[:, None], end[:, None], sharpness
        self.to_free = np.ascontiguousarray(self.moves[:, ~inside, None])
        self.entering, self.staying = np.diag(transitions, 1)[1::2, None], np.diag(transitions)[2::2, None]
        # In float64 a sentence's sums need no rescaling from word to word.
        self.weights = np.exp(sharpness * self.moves.astype(np.float64))
        self.both_ways = np.stack([self.weights.T, self.weights])
        self.leaving = self.weights * ~inside

    def decode(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Tags, `opening` and `closing`, each (word, sentence). A span has probability opening[first] closing[last]."""
        scores[0] += self.start
        scores[-1] += self.end
        tags = self._viterbi(scores)
        emitted = np.exp(self.sharpness * (scores - scores.max(1, keepdims=True))).astype(np.float64)
        sums = np.stack([emitted, emitted[::-1]], 1)
        for word in range(1, len(sums)):
            sums[word] *= self.both_ways @ sums[word - 1]
        forward, backward = sums[:, 0], sums[::-1, 1]

        chosen = np.arange(len(tags))[:, None], tags, np.arange(tags.shape[1])
        steps = emitted[chosen]
        steps[1:] *= self.weights[tags[:-1], tags[1:]]
        path = steps.cumprod(0)
        opening = forward[chosen] / (path * forward[-1].sum(0))
        path[:-1] *= np.einsum("wst,wts->ws", self.leaving[tags[:-1]], backward[1:])
        return tags, opening, path

    def _viterbi(self, scores: np.ndarray) -> np.ndarray:
        """An `I-` tag has only two predecessors, which halves the work."""
        best = scores.copy()
        for previous, current in itertools.pairwise(best):
            free = (previous[:, None] + self.to_free).max(0)
            current[0] += free[0]
            current[1::2] += free[1:]
            current[2::2] += np.maximum(previous[1::2] + self.entering, previous[2::2] + self.staying)
        tags = [best[-1].argmax(0)]
        for previous in best[-2::-1]:
            tags.append((previous + self.moves.take(tags[-1], 1)).argmax(0))
        return np.array(tags[::-1])
