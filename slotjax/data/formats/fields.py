"""Which field of a file's objects holds the text, which the labels, and which the intent."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from slotjax.data.formats.brackets import has_brackets
from slotjax.data.formats.columns import TagStyle, choose_tags, holds_tags, tag_style
from slotjax.data.formats.source import Source, field_key
from slotjax.data.formats.spans import parts_of_span

# Each with its line.
Objects = Sequence[tuple[int, Mapping[str, Any]]]

TEXT_FIELDS = ("text", "utt", "utterance", "sentence", "query", "content", "data", "annot_utt", "annotated", "example")
TOKEN_FIELDS = ("tokens", "words")
ANNOTATION_FIELDS = (
    *("ner_tags", "ner_tag", "tags", "tag", "labels", "label", "slots", "slot"),
    *("ner", "bio", "iob", "entities", "entity", "spans"),
)
INTENT_FIELDS = ("intent", "intents", "intent_label", "cats")
SPLIT_FIELDS = ("partition", "split")


class Fields(NamedTuple):
    text: str | None
    tokens: str | None
    tags: str | None
    spans: str | None
    brackets: str | None
    intent: str | None
    style: TagStyle


def choose_fields(source: Source, objects: Objects, names: set[str]) -> Fields:
    options, line = source.options, objects[0][0]
    for chosen in (options.text_field, options.tags_field, options.intent_field):
        if chosen is not None and field_key(chosen) not in names:
            raise source.error(line, f"there is no field {chosen}. Choose from: {', '.join(sorted(names))}.")

    def first(usual: Sequence[str], kind: type, chosen: str | None = None) -> str | None:
        candidates = [field_key(chosen), *usual] if chosen else usual
        return next((n for n in candidates if n in names and any(isinstance(o.get(n), kind) for _, o in objects)), None)

    text = first((*TEXT_FIELDS, *TOKEN_FIELDS), str, options.text_field)
    tokens = first((*TOKEN_FIELDS, *TEXT_FIELDS), list, options.text_field)
    if text is None and tokens is None:
        raise source.error(
            line, f"no field holds text or tokens. Give --text-field, one of: {', '.join(sorted(names))}."
        )

    candidates = {field_key(options.tags_field)} if options.tags_field else names - {text, tokens, *INTENT_FIELDS}
    tagged, spanned = _annotation_fields(objects, sorted(candidates))
    if len(spanned) > 1:
        raise source.error(
            line, f"several fields hold spans. Choose one: {' or '.join(f'--tags-field={n}' for n in spanned)}."
        )
    tags = choose_tags(source, line, tagged) if tagged else None
    if options.tags_field and not (tags or spanned):
        tags = first([field_key(options.tags_field)], list)
    annotated = [
        name
        for name in sorted({*candidates, text or ""})
        if not (tags or spanned) and any(isinstance(o.get(name), str) and has_brackets(o[name]) for _, o in objects)
    ]
    if len(annotated) > 1 and not options.tags_field:
        raise source.error(
            line, f"several fields hold annotated text. Give --tags-field, one of: {', '.join(annotated)}."
        )
    if not (tags or spanned or annotated):
        # Labels in a shape that is not known must end in an error, and not be passed over.
        unknown = [
            name
            for name in sorted(candidates)
            if name.endswith(ANNOTATION_FIELDS) and any(_has_structure(item.get(name)) for _, item in objects)
        ]
        if unknown and tokens is None:
            remedy = 'Write spans as [start, end, "slot"], or give tokens and tags.'
            raise source.error(line, f"the field {unknown[0]} holds neither tags nor spans. {remedy}")
        tags = next((name for name in (*ANNOTATION_FIELDS, *unknown) if name in unknown), None)
    if spanned and tokens and not tags and _count_tokens(objects, tokens, spanned[0]):
        remedy = "Give each token a tag, or count characters of the text."
        raise source.error(line, f"the spans in {spanned[0]} seem to count tokens. {remedy}")
    brackets = next((name for name in annotated if name in candidates), annotated[0] if annotated else None)
    intent = field_key(options.intent_field) if options.intent_field else first(INTENT_FIELDS, object)
    if intent is None and "label" not in (tags, brackets, *spanned):
        intent = first(["label"], str)
    return Fields(
        text,
        tokens,
        tags,
        spanned[0] if spanned else None,
        brackets,
        intent,
        tag_style(tagged.get(tags or "", ()), options.tag_names),
    )


def _has_structure(value: Any) -> bool:
    return bool(value) and (isinstance(value, list | dict) or str(value).lstrip().startswith(("[", "{")))


def _count_tokens(objects: Objects, tokens: str, spans: str) -> bool:
    """Whether no span ends past the number of its sentence's tokens, or gives a value to check it by."""
    return all(
        (parts := parts_of_span(span))
        and parts[3] is None
        and isinstance(parts[1], int)
        and parts[1] <= len(item[tokens])
        for _, item in objects
        if isinstance(item.get(spans), list) and isinstance(item.get(tokens), list)
        for span in item[spans]
    )


def _annotation_fields(objects: Objects, names: Sequence[str]) -> tuple[dict[str, Counter[str]], list[str]]:
    """The fields that hold tags, and those that hold spans."""
    cells: dict[str, Counter[str]] = defaultdict(Counter)
    spanned = set()
    for _, item in objects[:: max(1, len(objects) // 20_000)]:
        for name in names:
            value = item.get(name)
            value = value.split() if isinstance(value, str) else value
            if isinstance(value, list | tuple) and value:
                if all(isinstance(cell, str) for cell in value):
                    cells[name].update(value)
                elif parts_of_span(value[0]):
                    spanned.add(name)
    return {name: counts for name, counts in cells.items() if holds_tags(counts)}, sorted(spanned)
