"""Sentences as objects with named fields, from JSON or from the rows of a table."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from slotjax.data.formats.brackets import bracketed
from slotjax.data.formats.fields import SPLIT_FIELDS, Fields, Objects, choose_fields
from slotjax.data.formats.source import Source, field_key
from slotjax.data.formats.spans import read_spans
from slotjax.data.formats.splits import SPLIT_NAMES
from slotjax.records import Example


def read_objects(source: Source, objects: Objects) -> Iterator[Example]:
    """Which field holds what is decided once, from all the objects."""
    if not objects:
        return
    keys = {key: field_key(key) for key in {key for _, item in objects for key in item}}
    if any(key != plain for key, plain in keys.items()):
        objects = [(line, {keys[key]: value for key, value in item.items()}) for line, item in objects]
    fields = choose_fields(source, objects, set(keys.values()))
    for line, item in objects:
        split = next((item[name] for name in SPLIT_FIELDS if item.get(name)), None)
        yield in_split(source, line, _example(source, line, item, fields), split)


def in_split(source: Source, line: int, example: Example, split: Any) -> Example:
    if split is not None and field_key(split) not in SPLIT_NAMES:
        raise source.error(line, f"{split!r:.40} is not a split. Write train, valid or test.")
    return example if split is None else dataclasses.replace(example, split=SPLIT_NAMES[field_key(split)])


def _example(source: Source, line: int, item: Mapping[str, Any], fields: Fields) -> Example:
    text, tokens, tags, spans, annotated, intent = (item.get(name or "") for name in fields[:-1])
    intent = _intent(source, line, intent)
    if fields.tags and (tags is not None or spans is None):
        words, tags = (
            value.split() if isinstance(value, str) else value for value in (text if tokens is None else tokens, tags)
        )
        if not (isinstance(words, list) and isinstance(tags, list) and all(isinstance(word, str) for word in words)):
            raise source.error(line, f"{fields.tokens or fields.text} and {fields.tags} must both be lists of strings.")
        example = source.tagged(
            line,
            words,
            [fields.style(str(tag)) for tag in tags],
            intent,
            text if isinstance(text, str) else None,
        )
        if (
            spans is not None
            and example.text == text
            and sorted(read_spans(source, line, text, spans)) != example.character_spans()
        ):
            raise source.error(
                line, f"{fields.tags} and {fields.spans} disagree. Mend one, or choose with --tags-field."
            )
        return example
    if text is None and isinstance(tokens, list) and not spans and all(isinstance(word, str) for word in tokens):
        text = " ".join(tokens)
    if not isinstance(text, str):
        raise source.error(
            line, f"the field {fields.text or 'text'} is missing, or is not text. Give each sentence its text."
        )
    if fields.brackets:
        return bracketed(source, line, annotated if annotated and isinstance(annotated, str) else text, intent, text)
    return source.annotated(line, text, read_spans(source, line, text, spans or []), intent)


def _intent(source: Source, line: int, value: Any) -> str | None:
    """Several intents are joined by `#`, as in ATIS."""
    if isinstance(value, dict) and all(isinstance(score, int | float) for score in value.values()):
        value = [name for name, score in value.items() if score > 0.5]  # spaCy's categories.
    names = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(name, str | int) for name in names):
        raise source.error(line, f"{value!r:.60} is not an intent. Write its name.")
    return "#".join(sorted(str(name).strip() for name in names)) or None
