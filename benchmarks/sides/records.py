"""The peers' records, with the fields of slotjax's. Peers split text at spaces, which is less than slotjax does."""

from collections.abc import Callable

from jobs import Record


def record_of(
    text: str, words: list[str], tags: list[str], confidence: Callable[[int, int], float] | None = None
) -> Record:
    """`confidence` takes the positions of a span's first and last words."""
    spans: list[list] = []
    start, previous = 0, "O"
    for position, (word, tag) in enumerate(zip(words, tags, strict=True)):
        end = start + len(word)
        if tag != "O":
            if tag[0] == "I" and tag[2:] == previous[2:]:
                spans[-1][3:] = position, end
            else:
                spans.append([tag[2:], position, start, position, end])
        start, previous = end + 1, tag
    slots = [{"slot": slot, "value": text[start:end], "start": start, "end": end} for slot, _, start, _, end in spans]
    if confidence:
        for slot, span in zip(slots, spans, strict=True):
            slot["confidence"] = round(confidence(span[1], span[3]), 4)
    return {"text": text, "tokens": words, "tags": tags, "intent": None, "slots": slots}
