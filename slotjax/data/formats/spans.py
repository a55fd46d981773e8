"""Character spans in the shapes that annotation tools write."""

import re
from typing import Any

from slotjax.data.formats.source import Source, field_key
from slotjax.tags import Span

_STARTS = ("start", "start_offset", "begin", "start_char", "startindex")
_ENDS = ("end", "end_offset", "end_char", "endindex")
_SLOTS = ("slot", "label", "labels", "entity", "type", "tag")


def parts_of_span(span: Any) -> tuple[Any, Any, Any, Any] | None:
    """Start, end, slot and, if it is given, the value."""
    if isinstance(span, list | tuple) and len(span) == 3:
        return span[0], span[1], span[2], None
    if not isinstance(span, dict):
        return None
    span = {field_key(key): value for key, value in span.items()}
    start, end, slot = (next((span[key] for key in keys if key in span), None) for keys in (_STARTS, _ENDS, _SLOTS))
    # Rasa's "value" may be a synonym, and ours is not.
    value = span.get("value" if "slot" in span else "text")
    return (
        None
        if span.keys().isdisjoint(_STARTS + _ENDS)
        else (start, end, slot[0] if isinstance(slot, list) and len(slot) == 1 else slot, value)
    )


def read_spans(source: Source, line: int, text: str, given: Any) -> list[Span]:
    spans = []
    for span in given if isinstance(given, list | tuple) else [None]:
        start, end, slot, value = parts_of_span(span) or (None,) * 4
        if not (isinstance(slot, str) and all(re.fullmatch(r"-?\d{1,9}(\.0)?", str(edge)) for edge in (start, end))):
            raise source.error(line, f'{span or given!r:.80} is not a span. Write [start, end, "slot"], with one slot.')
        start, end = (int(float(str(edge))) for edge in (start, end))
        synonym = span.get("value") if isinstance(span, dict) else None
        if isinstance(stated := synonym if value is None else value, str) and _words(text[start:end]) != _words(stated):
            # Tools that run in a browser count an emoji as two.
            units = text.encode("utf-16-le", "surrogatepass")
            first, last = (len(units[: 2 * edge].decode("utf-16-le", "ignore")) for edge in (start, end))
            if _words(text[first:last]) == _words(stated):
                start, end = first, last
            elif value is not None:
                raise source.error(
                    line, f"the span of {value!r:.60} points at {text[first:last]!r:.60}. Mend its offsets."
                )
        spans.append((start, end, slot))
    return spans


def _words(value: str) -> list[str]:
    return value.replace("\\n", " ").split()
