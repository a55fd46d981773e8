"""A file's text, and the checks that turn its pieces into examples or into errors that name the line."""

import codecs
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from slotjax.data.tokenizer import Tokenizer
from slotjax.errors import SlotjaxError
from slotjax.records import MAX_WORDS, Example, offsets_of
from slotjax.tags import OUTSIDE, PREFIXES, Span, spans_of, tags_of

_LINE_END = re.compile(r"\r\n?")
_TOKENIZER = Tokenizer()


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    try:
        codecs.lookup(encoding or "utf-8")
        text = whole_characters(data.decode(encoding or "utf-8-sig", "surrogatepass"))
    except UnicodeError as error:
        raise undecodable(name, data.count(b"\n", 0, getattr(error, "start", 0)) + 1, encoding) from error
    except LookupError as error:
        raise SlotjaxError(f"There is no encoding called {encoding}. Try utf-8, utf-16 or cp1252.") from error
    if "\0" in text:
        raise SlotjaxError(f"{name}:1: this holds NUL bytes, so it is binary or UTF-16. For UTF-16, give --encoding.")
    # Files that were joined keep their byte-order marks.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def undecodable(name: str, line: int, encoding: str | None) -> SlotjaxError:
    return SlotjaxError(
        f"{name}:{line}: this is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, "
        "as in --encoding=cp1252 or --encoding=utf-16."
    )


def whole_characters(text: str) -> str:
    """Some tools write an emoji as its two UTF-16 halves, which must count as one character."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16")


def is_tag(text: str) -> bool:
    return text in ("O", "o") or (len(text) > 2 and text[0].upper() in PREFIXES and text[1] in "-_")


def field_key(name: Any) -> str:
    """A column's or field's name, whatever its case and punctuation."""
    return re.sub(r"[\W_]+", "_", str(name).lower()).strip("_")


@dataclass(frozen=True)
class ReadOptions:
    """For files that are ambiguous. A field is a JSON key, a column's name, or a column's number from 1."""

    format: str | None = None
    encoding: str | None = None
    text_field: str | None = None
    tags_field: str | None = None
    intent_field: str | None = None
    sentence_field: str | None = None
    # The names of the tags 0, 1, ..., with commas between them.
    tag_names: str | None = None


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    options: ReadOptions = field(default_factory=ReadOptions)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines. Only CR and LF end one: other Unicode line breaks can be part of a word."""
        return enumerate(_LINE_END.sub("\n", self.text).removesuffix("\n").split("\n"), 1)

    def error(self, line: int, message: str) -> SlotjaxError:
        return SlotjaxError(f"{self.name}:{line}: {message}")

    def tag(self, line: int, tag: Any) -> str:
        """The tag with its prefix in the usual spelling."""
        if str(tag).isdecimal():
            raise self.error(line, f"{tag} is not a tag. Name the numbers in order, as in --tag-names=O,B-city,I-city.")
        if not (isinstance(tag, str) and is_tag(tag.strip())):
            raise self.error(
                line,
                f"{tag!r:.60} is not a tag. Write O, or B-, I-, E-, S-, L- or U- before a slot's name, as in B-city.",
            )
        tag = tag.strip()
        return OUTSIDE if len(tag) == 1 else f"{tag[0].upper()}-{tag[2:]}"

    def tagged(
        self, line: int, tokens: Sequence[str], tags: Sequence[Any], intent: str | None = None, text: str | None = None
    ) -> Example:
        """An example from words and their tags in any scheme. `text` is kept if the words stand in it."""
        if len(tokens) != len(tags):
            raise self.error(line, f"{len(tags)} tags for {len(tokens)} words. Give each word one tag.")
        self._check_length(line, len(tokens))
        given = [tag if tag == OUTSIDE else self.tag(line, tag) for tag in tags]
        spans = spans_of(given)
        repaired = any(given[start][0] not in "BSU" for start, _, _ in spans)
        if text is None or not _stand_in(text, tokens):
            text = " ".join(tokens)
        tokens = list(map(sys.intern, tokens))
        return Example(text, tokens, tags_of(spans, len(tokens)), intent, True, f"{self.name}:{line}", repaired)

    def annotated(self, line: int, text: str, spans: Sequence[Span], intent: str | None = None) -> Example:
        """An example from text and character spans. Spaces at a span's edges are not part of its value."""
        kept: list[Span] = []
        for start, end, slot in sorted(set(spans)):
            if not 0 <= start < end <= len(text):
                raise self.error(
                    line,
                    f"the span {start} to {end} ({slot}) does not fit a text of {len(text)} characters. "
                    "Count characters from 0, and end after the last one.",
                )
            value = text[start:end]
            if not value.strip() or not slot.strip():
                raise self.error(line, f"the span {start} to {end} has no words or no slot name. Mend or delete it.")
            start, end = start + len(value) - len(value.lstrip()), start + len(value.rstrip())
            if kept and start < kept[-1][1]:
                raise self.error(
                    line,
                    f"the spans of {kept[-1][2]} and {slot} overlap at {value!r:.60}. A word has one slot: keep one.",
                )
            kept.append((start, end, slot.strip()))
        example = _TOKENIZER.example(text, kept, intent, f"{self.name}:{line}")
        self._check_length(line, len(example.tokens))
        return example

    def _check_length(self, line: int, words: int) -> None:
        if words > MAX_WORDS:
            raise self.error(line, f"a sentence of {words:,} words is past the limit of {MAX_WORDS:,}. Split it.")


def _stand_in(text: str, tokens: Sequence[str]) -> bool:
    try:
        offsets_of(text, tokens)
    except ValueError:
        return False
    return True
