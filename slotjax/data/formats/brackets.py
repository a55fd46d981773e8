"""Text with inline annotations: `[value](slot)`, `[value]{"entity": "slot"}` or `[slot : value]`."""

import json
import re
from collections.abc import Iterator

from slotjax.data.formats.source import Source
from slotjax.records import Example
from slotjax.tags import Span

_ANNOTATION = re.compile(
    r"\[(?P<value>[^\[\]]+)\](?:\((?P<slot>[^():]+)(?::[^()]*)?\)|(?P<json>\{[^{}]*\}|\[\s*\{[^\[\]]*\}\s*\]))"
    r"|\[\s*+(?P<named>[^\W\d][\w./-]*+)\s*+:(?!//)\s*+(?P<named_value>[^\[\]]+)\]"
)
# What is left of an annotation with a bracket missing, or with the full-width brackets of a Chinese keyboard.
_BROKEN = re.compile(
    r"\]（\w+[)）]|[】］][(（][A-Za-z_][\w.-]*+[)）]"
    r"|\][({]|\[\s*[^\W\d][\w./-]*+ :|\[[^\[\]()]++\(\w+\)(?![^\[]*\])|\[[^\[\]]++\] \(\w+\)"
)


def has_brackets(text: str) -> bool:
    return _ANNOTATION.search(text) is not None


def bracketed(
    source: Source, line: int, annotated: str, intent: str | None = None, plain: str | None = None
) -> Example:
    """`plain` is the text without annotations, which is kept if it differs only in its spaces."""
    parts: list[str] = []
    spans: list[Span] = []
    position = length = 0
    for match in _ANNOTATION.finditer(annotated):
        before, value = annotated[position : match.start()], match["value"] or match["named_value"].rstrip()
        length += len(before) + len(value)
        spans.append(
            (length - len(value), length, match["slot"] or match["named"] or _entity(source, line, match["json"]))
        )
        parts += [before, value]
        position = match.end()
    text = "".join([*parts, annotated[position:]])
    if broken := _BROKEN.search(text):
        near = text[max(broken.start() - 15, 0) : broken.end() + 15]
        raise source.error(line, f"the annotation near {near!r:.80} is broken. Write [value](slot) or [slot : value].")
    example = source.annotated(line, text, spans, intent)
    if plain is None or plain == text or "".join(plain.split()) != "".join(text.split()):
        return example
    ours, theirs = ([at for at, char in enumerate(side) if not char.isspace()] for side in (text, plain))
    moved = dict(zip(ours, theirs, strict=True))
    return source.annotated(
        line, plain, [(moved[a], moved[b - 1] + 1, slot) for a, b, slot in example.character_spans()], intent
    )


def read_bracket_lines(source: Source) -> Iterator[Example]:
    for line, content in source.lines():
        if "\t" in content.strip():
            raise source.error(line, "this has columns but no header. Add a first line that names them: text, intent.")
        if content.strip():
            yield bracketed(source, line, content.strip())


def _entity(source: Source, line: int, description: str) -> str:
    try:
        parsed = json.loads(description)
        (entity,) = {str(item["entity"]) for item in (parsed if isinstance(parsed, list) else [parsed])}
    except (ValueError, KeyError, TypeError) as error:
        raise source.error(line, f'{description:.80} must name one slot, as in {{"entity": "city"}}.') from error
    return entity
