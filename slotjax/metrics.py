"""Span scores in percent. seqeval finds the spans, in its default mode, which is conlleval's."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from slotjax.data.words import normal_form
from slotjax.records import Example, Record, offsets_of, slots_by_span
from slotjax.tags import Span

Scores = dict[str, Any]

_CALIBRATION_BINS = 10


def precision_recall_f1(right: int, found: int, gold: int) -> Scores:
    return {
        "precision": 100 * right / max(found, 1),
        "recall": 100 * right / max(gold, 1),
        "f1": 200 * right / max(found + gold, 1),
        "gold": gold,
        "found": found,
        "right": right,
    }


def headline(scores: Scores) -> Scores:
    """The F1 scores and accuracies."""
    return {name: value for name, value in scores.items() if name.startswith("f1") or name.endswith("accuracy")}


def value_hash(slot: str, value: str) -> int:
    """Lets a saved model tell the values that it was trained on without holding them."""
    letters = "".join(normal_form(value).split())
    return zlib.crc32(f"{slot}\t{letters}".encode("utf-8", "surrogatepass"))


def value_hashes(examples: Iterable[Example]) -> set[int]:
    return {value_hash(slot, example.text[a:b]) for example in examples for a, b, slot in example.character_spans()}


def score(
    examples: Sequence[Example],
    records: Sequence[Record],
    open_slots: Collection[str] = (),
    seen_values: Collection[int] | None = None,
) -> Scores:
    """Compares spans by their characters, so the two sides need not share their tokens.

    A score over no spans at all, such as F1-ov without open-vocabulary slots, is None.
    """
    # Keyed by (slot, whether the value was seen in training).
    right, found, gold = (Counter[tuple[str, bool]]() for _ in range(3))
    calibration, exact = [], []
    for example, record in zip(examples, records, strict=True):
        wanted = _spans(example.text, example.tokens, example.tags)
        given = _spans(record["text"], record["tokens"], record["tags"])
        for counts, spans in ((gold, wanted), (found, given), (right, wanted & given)):
            counts.update(
                (slot, bool(seen_values and value_hash(slot, example.text[start:end]) in seen_values))
                for start, end, slot in spans
            )
        exact.append(wanted == given)
        calibration += [
            (slot["confidence"], span in wanted) for span, slot in slots_by_span(record).items() if "confidence" in slot
        ]

    def over(keys: Iterable[tuple[str, bool]]) -> Scores:
        chosen = list(keys)
        return precision_recall_f1(*(sum(counts[key] for key in chosen) for counts in (right, found, gold)))

    def f1(keys: list[tuple[str, bool]]) -> float | None:
        return over(keys)["f1"] if keys else None

    keys = sorted(gold.keys() | found.keys())
    scores = over(keys) | {
        "f1_ov": f1([key for key in keys if key[0] in open_slots]),
        "f1_normal": f1([key for key in keys if key[0] not in open_slots]),
    }
    if seen_values is not None:
        scores |= {"f1_seen": f1([key for key in keys if key[1]]), "f1_unseen": f1([key for key in keys if not key[1]])}
    scores |= _intent_scores(examples, records, exact)
    slots = {slot: over([(slot, False), (slot, True)]) | {"open": slot in open_slots} for slot, _ in keys}
    return scores | {"calibration_error": _calibration_error(calibration), "sentences": len(examples), "slots": slots}


def _spans(text: str, tokens: Sequence[str], tags: Sequence[str]) -> set[Span]:
    from seqeval.metrics.sequence_labeling import get_entities  # It imports scikit-learn, which is slow.

    offsets = offsets_of(text, tokens)
    return {(offsets[first][0], offsets[last][1], slot) for slot, first, last in get_entities(list(tags))}


def _intent_scores(examples: Sequence[Example], records: Sequence[Record], exact: Sequence[bool]) -> Scores:
    judged = [
        (example.intent == record["intent"], slots_right)
        for example, record, slots_right in zip(examples, records, exact, strict=True)
        if example.intent is not None
    ]
    if not judged or all(record["intent"] is None for record in records):
        return {}
    return {
        "intent_accuracy": 100 * sum(intent for intent, _ in judged) / len(judged),
        "sentence_accuracy": 100 * sum(map(all, judged)) / len(judged),
    }


def _calibration_error(spans: Sequence[tuple[float, bool]]) -> float | None:
    """The expected gap between confidence and precision, over bins of equal width; from 0 to 1."""
    gaps = [0.0] * _CALIBRATION_BINS
    for confidence, is_right in spans:
        gaps[min(int(confidence * _CALIBRATION_BINS), _CALIBRATION_BINS - 1)] += confidence - is_right
    return sum(map(abs, gaps)) / len(spans) if spans else None
