"""Rows of cells with a word in each, from CoNLL files and spreadsheets alike."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from slotjax.data.formats.source import Source, is_tag
from slotjax.records import Example
from slotjax.tags import PREFIXES

TagStyle = Callable[[str], str]

UNNAMED_SLOT = "span"

# CoNLL-2003 has a column of these before its entities.
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP", "NC", "VC", "PC"}
_SUFFIXED = re.compile(rf".+[-_][{PREFIXES}]")
_PREFIXED = re.compile(r"[A-Z][-_].|[bi]-.")


class Row(NamedTuple):
    line: int
    cells: list[str]


def looks_like_tag(cell: str) -> bool:
    """True of tags with an unknown prefix too, which must end in an error and not be passed over."""
    cell = cell.strip()
    return is_tag(cell) or bool(_PREFIXED.match(cell) or _SUFFIXED.fullmatch(cell))


def holds_tags(counts: Counter[str]) -> bool:
    tags = sum(count for cell, count in counts.items() if looks_like_tag(cell))
    return tags > counts.total() / 2 or counts["O"] > counts.total() / 4


def tag_style(tags: Collection[str], numbered: str | None = None) -> TagStyle:
    """How to put a file's tags in the usual form, judged from all of them. `numbered` names the tags 0, 1, ..."""
    given = {tag.strip() for tag in tags} - {"O", "o", ""}
    usual = {"": "O"} if "O" not in tags and "o" not in tags else {}
    if numbered:
        usual = {str(number): name.strip() for number, name in enumerate(numbered.split(","))}
    elif "B" in given and given <= set(PREFIXES):
        usual |= {tag: f"{tag}-{UNNAMED_SLOT}" for tag in given}
    elif all(map(_SUFFIXED.fullmatch, given)) and not all(map(is_tag, given)):
        usual |= {tag: f"{tag[-1]}-{tag[:-2]}" for tag in given}
    elif "O" in tags and not any(map(_PREFIXED.match, given)):
        usual |= {tag: f"I-{tag}" for tag in given}
    return lambda tag: usual.get(tag, tag)


def choose_tags[Key](source: Source, line: int, candidates: Mapping[Key, Counter[str]]) -> Key:
    """The one field of slots among those that hold tags."""
    slots = {
        key: {cell.strip()[2:] for cell in counts if cell.strip() not in ("O", "o", "")}
        for key, counts in candidates.items()
    }
    filled = [key for key in slots if slots[key]] or list(slots)[-1:]
    chosen = [key for key in filled if not slots[key] <= _CHUNKS] or filled
    if len(chosen) > 1:
        options = " or ".join(f"--tags-field={key}" for key in chosen)
        raise source.error(line, f"{len(chosen)} fields hold tags. Choose one: {options}.")
    return chosen[0]


def sentence_of(
    source: Source,
    rows: Sequence[Row],
    word: int,
    tag: int,
    style: TagStyle,
    intent: str | None,
    text: str | None = None,
) -> Example:
    tags = [source.tag(row.line, style(row.cells[tag].strip())) for row in rows]
    words = [row.cells[word].strip(" ") or row.cells[word][:1] for row in rows]
    return source.tagged(rows[0].line, words, tags, intent, text)
