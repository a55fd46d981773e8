"""The peers' records, with the fields of slotjax's. Peers split text at spaces, which is less than slotjax does."""

from collections.abc import Callable

from jobs import Record


def record_of(
    text: str, words: list[str], tags: list[str], confidence: Callable[[int, int], float] | None = None
) -> Record:
    """`confidence` takes the positions of a span's first and last words."""
    slots: list[Record] = []
    start, first, previous = 0, 0, "O"
    for position, (word, tag, following) in enumerate(zip(words, tags, [*tags[1:], "O"], strict=True)):
        end = start + len(word)
        if tag != "O":
            if not _continues(previous, tag):
                first, opening = position, start
            if not _continues(tag, following):
                slots.append({"slot": tag[2:], "value": text[opening:end], "start": opening, "end": end})
                if confidence:
                    slots[-1]["confidence"] = round(confidence(first, position), 4)
        start, previous = end + 1, tag
    return {"text": text, "tokens": words, "tags": tags, "intent": None, "slots": slots}


def _continues(previous: str, tag: str) -> bool:
    return tag[0] == "I" and tag[2:] == previous[2:]
