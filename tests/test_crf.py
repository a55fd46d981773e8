"""The CRF and the span confidences against all paths, in float64."""

import itertools

import jax
import numpy as np
import pytest
from helpers import assert_close
from scipy.special import logsumexp, softmax

from slotjax.models import crf
from slotjax.models.confidence import decode_independent, decode_markov
from slotjax.models.heads import CrfHead
from slotjax.seam import Features
from slotjax.tags import spans_of

TAGS = ["O", "B-a", "I-a", "B-b", "I-b"]
LENGTHS = [4, 4, 4, 3, 2, 1]
MASK = np.arange(4) < np.array(LENGTHS)[:, None]
# Of the word scores, and of the transitions.
SCALES = [(1, 1), (5, 3), (8, 10), (300, 1), (1000, 30), (30, 1000)]


def random_scores(scale, transition_scale):
    rng = np.random.default_rng(scale)
    shapes = [((len(LENGTHS), 4, 5), scale), ((5, 5), transition_scale), ((5,), scale), ((5,), scale)]
    return [(rng.normal(size=shape) * size).astype(np.float32) for shape, size in shapes]


def all_paths(arrays, row, constrained):
    scores, transitions, start, end = (array.astype(np.float64) for array in arrays)
    transitions = transitions.clip(-crf.MAX_TRANSITION, crf.MAX_TRANSITION)
    paths = {}
    for path in itertools.product(range(5), repeat=LENGTHS[row]):
        names = ["O", *(TAGS[tag] for tag in path)]
        if not (constrained and any(b[0] == "I" and a[2:] != b[2:] for a, b in itertools.pairwise(names))):
            moves = sum(transitions[pair] for pair in itertools.pairwise(path))
            paths[path] = start[path[0]] + scores[row, range(len(path)), path].sum() + moves + end[path[-1]]
    return paths


def spans(path):
    return spans_of([TAGS[tag] for tag in path])


def check_confidences(decoded, row, probabilities, tolerance):
    found = spans(decoded.tags[row, : LENGTHS[row]].tolist())
    for span in found:
        exact = sum(probability for path, probability in probabilities.items() if span in spans(path))
        assert_close(decoded.confidence[row, span[1] - 1], exact, tolerance)
    return len(found)


@jax.jit(static_argnums=1)
def everything(arrays, constrained):
    def chain(scores):
        return crf.chain(scores, *arrays[1:], MASK, constrained=constrained)

    best = crf.viterbi(chain(arrays[0]))
    gradient = jax.grad(lambda scores: crf.log_partition(chain(scores)).sum())(arrays[0])
    marginals, *steps = crf.span_factors(chain(arrays[0]), best)
    partition, score = crf.log_partition(chain(arrays[0])), crf.path_score(chain(arrays[0]), best)
    return partition, marginals, score, gradient, decode_markov(marginals, best, *steps)


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("scales", SCALES)
def test_crf_agrees_with_all_paths(scales, constrained):
    arrays = random_scores(*scales)
    partition, marginals, best_score, gradient, decoded = jax.device_get(everything(arrays, constrained))
    tolerance, checked = 1e-5 * max(10, scales[0]), 0
    for row, length in enumerate(LENGTHS):
        paths = all_paths(arrays, row, constrained)
        probabilities = dict(zip(paths, softmax(list(paths.values())), strict=True))
        expected = np.zeros((4, 5))
        for path, probability in probabilities.items():
            expected[range(length), path] += probability
        assert_close(partition[row], logsumexp(list(paths.values())), 1e-5)
        assert tuple(decoded.tags[row, :length]) == max(paths, key=paths.get)
        assert_close(best_score[row], max(paths.values()), 1e-5)
        assert_close(gradient[row], expected, tolerance)
        if scales[0] <= 8:  # Gaps of up to crf.MAX_GAP.
            assert_close(marginals[row, :length], expected[:length], tolerance)
            checked += check_confidences(decoded, row, probabilities, tolerance) if constrained else 1
    assert checked > 0 or scales[0] > 8
    assert ((decoded.confidence >= 0) & (decoded.confidence <= 1)).all()


def test_softmax_confidence_is_the_probability_of_the_exact_span():
    each = softmax(random_scores(2, 1)[0], axis=-1)
    decoded = jax.device_get(jax.jit(decode_independent)(each, each.argmax(-1), MASK))
    checked = 0
    for row, length in enumerate(LENGTHS):
        paths = itertools.product(range(5), repeat=length)
        checked += check_confidences(
            decoded, row, {path: each[row, range(length), path].prod() for path in paths}, 1e-5
        )
    assert checked > 5


def test_the_margin_adds_to_a_path_for_each_of_its_wrong_tags():
    arrays, gold = random_scores(1, 1), np.tile([1, 2, 0, 3], (len(LENGTHS), 1))
    params = dict(zip(("transitions", "start", "end"), arrays[1:], strict=True))
    params |= {"output": {"kernel": np.eye(5), "bias": np.zeros(5)}, "sharpness": np.ones(())}
    score = jax.jit(lambda *given: CrfHead(5, True, 1.5).apply({"params": params}, *given, method="score"))
    for row, loss in enumerate(score(Features.of_words(arrays[0], MASK), {}, {"tags": gold})["slots"]):
        paths, right = all_paths(arrays, row, constrained=True), gold[row, : LENGTHS[row]]
        rivals = [total + 1.5 * (right != path).sum() for path, total in paths.items()]
        assert_close(loss, logsumexp(rivals) - paths[tuple(right)])
