"""The header and the rows of a CSV or TSV file."""

import csv
import io
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from slotjax.data.formats.columns import Row, holds_tags
from slotjax.data.formats.fields import ANNOTATION_FIELDS, INTENT_FIELDS, TEXT_FIELDS, TOKEN_FIELDS
from slotjax.data.formats.source import Source, field_key

log = logging.getLogger(__name__)

WORD_FIELDS = ("word", "token", "form")
_SEPARATORS = "\t,;|"
_QUOTED = re.compile(r'"(?:[^"]|"")+"')
_TITLE_LINES = 20


@dataclass(frozen=True)
class Sheet:
    source: Source
    separator: str
    header: Row

    @classmethod
    def find(cls, source: Source, is_csv: bool) -> Sheet | None:
        """The header is the first line that names the words or the text, and holds no tag.

        Unless the file is known to be a table, it must name a second column, since a sentence can start with "Text".
        """
        wanted = {*WORD_FIELDS, *TOKEN_FIELDS, *TEXT_FIELDS}
        if (chosen := source.options.text_field) and not chosen.isdecimal():
            wanted.add(field_key(chosen))
            is_csv = True
        known = {*wanted, *ANNOTATION_FIELDS, *INTENT_FIELDS, "pos", "id", "sentence_id"}
        for line, content in itertools.islice(replace(source, text=source.text[:100_000]).lines(), _TITLE_LINES):
            splits = {sep: next(csv.reader([content], delimiter=sep, skipinitialspace=True), []) for sep in _SEPARATORS}
            named = {sep: known.intersection(map(field_key, cells)) for sep, cells in splits.items()}
            separator = max(splits, key=lambda sep: (len(named[sep]), len(splits[sep])))
            if any(holds_tags(Counter([cell])) for cell in splits[separator] + content.split()[-1:]):
                return None
            enough = is_csv or len(named[separator]) > 1 or len(splits[separator]) == 1
            if named[separator] & wanted and enough and not content.startswith("#"):
                return cls(source, separator, Row(line, splits[separator]))
        return None

    @property
    def names(self) -> list[str]:
        return [field_key(cell) or str(number) for number, cell in enumerate(self.header.cells, 1)]

    def column(self, chosen: str | None, usual: Sequence[str] = ()) -> int | None:
        """The column that an option names, or else the first with a usual name."""
        names = self.names
        if chosen is None:
            return next((names.index(name) for name in usual if name in names), None)
        if field_key(chosen) in names:
            return names.index(field_key(chosen))
        if chosen.isdecimal() and 1 <= int(chosen) <= len(names):
            return int(chosen) - 1
        raise self.source.error(self.header.line, f"there is no column {chosen}. Choose from: {', '.join(names)}.")

    def rows(self) -> Iterator[Row]:
        """With a cell for each heading. A repeated header is passed over."""
        source, header, width = self.source, self.header, len(self.header.cells)
        if any(content.strip(_SEPARATORS + " ") for _, content in itertools.islice(source.lines(), header.line - 1)):
            log.info("%s:%d: this is the header; the lines above it are not read.", source.name, header.line)
        headings = [cell.strip() for cell in header.cells]
        for line, cells in self._tabbed() if self.separator == "\t" else self._quoted():
            if any(map(str.strip, cells[width:])):
                remedy = f'Put "quotes" around text with {self.separator!r}.'
                raise source.error(line, f"{len(cells)} cells under {width} headings. {remedy}")
            if [cell.strip() for cell in cells] != headings:
                yield Row(line, (cells + [""] * width)[:width])

    def _tabbed(self) -> Iterator[Row]:
        """Such files often hold a bare quotation mark as a word, so a quote never spans lines here."""
        for line, content in itertools.islice(self.source.lines(), self.header.line, None):
            cells = content.split("\t")
            if len(cells) < len(self.header.cells) and any(cell[:1] == '"' and cell.count('"') % 2 for cell in cells):
                raise self.source.error(line, "a quoted cell does not end on its line. Save the file as CSV.")
            yield Row(line, [cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell for cell in cells])

    def _quoted(self) -> Iterator[Row]:
        """Spaces and line ends inside a cell stay as they are, since offsets count them."""
        csv.field_size_limit(max(csv.field_size_limit(), len(self.source.text)))
        text, line = io.StringIO(self.source.text, newline=""), self.header.line + 1
        spaced = f"{self.separator} " in [text.readline() for _ in range(self.header.line)][-1]
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=spaced, strict=True)
        try:
            for cells in reader:
                yield Row(line, cells)
                line = self.header.line + reader.line_num + 1
        except csv.Error as error:
            remedy = 'Write a quotation mark as "" inside quotes.'
            raise self.source.error(line, f"the quotes do not pair up ({error}). {remedy}") from error
