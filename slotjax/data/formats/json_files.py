"""JSON and JSON Lines: takes each tool's wrapping off the sentences."""

import json
import logging
import re
from collections.abc import Iterator
from typing import Any

from slotjax.data.formats.fields import ANNOTATION_FIELDS, TEXT_FIELDS, TOKEN_FIELDS
from slotjax.data.formats.objects import read_objects
from slotjax.data.formats.source import Source, field_key
from slotjax.data.formats.spans import parts_of_span
from slotjax.data.formats.splits import splits_named
from slotjax.records import Example

log = logging.getLogger(__name__)

_SPACE = re.compile(r"\s*")
_STRUCTURE = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\n]')
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_WRAPPING = 6

# Objects with their lines. None stands for a task that nobody has annotated.
Found = Iterator[tuple[int, dict[str, Any] | None]]


class _Located(dict[str, Any]):
    line: int


def read_json(source: Source) -> Iterator[Example]:
    found = [pair for line, value in _values(source) for pair in _sentences(source, line, value, {}, 0)]
    if skipped := [line for line, item in found if item is None]:
        log.warning("%s:%d: %d tasks have no annotation yet, and are left out.", source.name, skipped[0], len(skipped))
    objects = [(line, item) for line, item in found if item is not None]
    for (line, _), example in zip(objects, read_objects(source, objects), strict=True):
        if not example.text.isascii() and _LONE_SURROGATE.search(example.text):
            raise source.error(line, "the text holds half of an emoji (a lone surrogate). Mend or delete it.")
        yield example


def _values(source: Source) -> Iterator[tuple[int, Any]]:
    """The file's values, however they are laid out over lines."""
    text, decoder = "\n".join(content for _, content in source.lines()), json.JSONDecoder()
    line, position = 1, 0
    while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except ValueError as error:
            problem = getattr(error, "msg", "a number is too long")
            raise source.error(
                getattr(error, "lineno", line), f"this is not valid JSON ({problem}). Mend it there."
            ) from error
        except RecursionError as error:
            raise source.error(
                line, "this JSON is nested hundreds of levels deep. Give a list of sentences."
            ) from error
        lines = text.count("\n", start, position)
        yield line, _with_lines(text[start:position], line) if lines else value
        line += lines


def _with_lines(text: str, line: int) -> Any:
    """Parses a value so that each object knows its line. The parser finishes objects in the order of their `}`."""
    opened, closed = [], []
    for match in _STRUCTURE.finditer(text):
        if match[0] == "\n":
            line += 1
        elif match[0] == "{":
            opened.append(line)
        elif match[0] == "}":
            closed.append(opened.pop())
    lines = iter(closed)

    def locate(members: dict[str, Any]) -> _Located:
        located = _Located(members)
        located.line = next(lines)
        return located

    return json.loads(text, object_hook=locate)


def _sentences(source: Source, line: int, value: Any, inherited: dict[str, Any], depth: int) -> Found:
    """`inherited` has the split or intent that a wrapping key names."""
    line = getattr(value, "line", line)
    if isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], dict):
        value = {"text": value[0], **value[1]}  # spaCy's pairs.
    if depth > _MAX_WRAPPING or not isinstance(value, list | dict):
        raise source.error(
            line, f'{value!r:.40} is not a sentence. Write objects such as {{"tokens": [], "tags": []}}.'
        )
    if isinstance(value, list):
        for item in value:
            yield from _sentences(source, line, item, inherited, depth + 1)
    elif isinstance(value.get("data"), dict) and value.keys() & {"annotations", "completions", "predictions"}:
        yield line, _label_studio(source, line, value)
    elif _is_chunks(value.get("data")):
        yield line, inherited | _snips(value["data"])
    elif _is_sentence(source, value) or not (members := _containers(value)):
        yield line, inherited | value if inherited else value
    else:
        intents = {key for key, member in members.items() if _holds_chunks(member) and key != "utterances"}
        splits = splits_named(members.keys() - intents, inherited.get("split"))
        if "train" in splits.values() and (unnamed := [key for key, split in splits.items() if split is None]):
            raise source.error(
                line, f"{min(unnamed)!r:.40} stands beside a training split. Call it valid or test, or move it."
            )
        for key, member in members.items():
            named = {"intent": key} if key in intents else {"split": splits[key]} if splits[key] else {}
            yield from _sentences(source, line, member, inherited | named, depth + 1)


def _is_sentence(source: Source, value: dict[str, Any]) -> bool:
    names = (*TEXT_FIELDS, *TOKEN_FIELDS, field_key(source.options.text_field))
    return any(
        isinstance(member, str) or (isinstance(member, list) and all(isinstance(word, str) for word in member))
        for key, member in value.items()
        if key in names or field_key(key) in names
    )


def _containers(value: dict[str, Any]) -> dict[str, Any]:
    """The members that can hold sentences. Snips and Rasa keep catalogues of values beside theirs."""
    for key in ("intents", "common_examples"):
        if isinstance(value.get(key), list | dict) and value[key] and not _is_scalar_list(value[key]):
            return value[key] if isinstance(value[key], dict) else {key: value[key]}
    if any(_is_scalar_list(member) or isinstance(member, str) for member in value.values()) and "entities" in value:
        return {}
    members = {
        key: member
        for key, member in value.items()
        if (isinstance(member, list) and member and isinstance(member[0], dict | list))
        or (isinstance(member, dict) and any(isinstance(inner, list) for inner in member.values()))
    }
    # A sentence whose text is missing, or under an unknown key, still has spans, and they may quote their values.
    are_labels = all(field_key(key) in ANNOTATION_FIELDS for key in members) or any(map(_is_spans, members.values()))
    return {} if are_labels else members


def _is_spans(value: Any) -> bool:
    parts = parts_of_span(value[0]) if isinstance(value, list) else None
    return parts is not None and isinstance(parts[2], str)


def _is_scalar_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and not isinstance(value[0], list | dict)


def _is_chunks(value: Any) -> bool:
    """Whether a list is the pieces of one Snips sentence, and not sentences with their own labels."""
    return (
        isinstance(value, list)
        and all(isinstance(chunk, dict) and isinstance(chunk.get("text"), str) for chunk in value)
        and (
            any("entity" in chunk or "slot_name" in chunk for chunk in value)
            or (bool(value) and all(chunk.keys() == {"text"} for chunk in value))
        )
    )


def _holds_chunks(value: Any) -> bool:
    utterances = value.get("utterances") if isinstance(value, dict) else value
    return isinstance(utterances, list) and any(
        isinstance(u, dict) and _is_chunks(u.get("data")) for u in utterances[:1]
    )


def _snips(chunks: list[dict[str, Any]]) -> dict[str, Any]:
    text, spans = "", []
    for chunk in chunks:
        if slot := chunk.get("slot_name") or chunk.get("entity"):
            spans.append([len(text), len(text) + len(chunk["text"]), slot])
        text += chunk["text"]
    return {"text": text, "spans": spans}


def _label_studio(source: Source, line: int, task: dict[str, Any]) -> dict[str, Any] | None:
    try:
        done = task.get("annotations") or task.get("completions") or []
        done = [annotation for annotation in done if not annotation.get("was_cancelled")]
        done = [annotation for annotation in done if annotation.get("ground_truth")] or done
        answers = [[result["value"] for result in annotation["result"] if "value" in result] for annotation in done]
        distinct = {tuple(sorted(json.dumps(value, sort_keys=True) for value in answer)) for answer in answers}
        spans = [value for answer in answers[:1] for value in answer if "labels" in value]
        intents = [
            choice
            for answer in answers[:1]
            for value in answer
            if "start" not in value
            for choice in value.get("choices", ())
        ]
    except (AttributeError, KeyError, TypeError) as error:
        raise source.error(line, "this is not a Label Studio task. Export the project as JSON again.") from error
    if len(distinct) > 1:
        raise source.error(
            line, "this task's annotations disagree. Mark one as the ground truth, or delete the others."
        )
    return {**task["data"], "spans": spans, **({"intent": intents} if intents else {})} if answers else None
