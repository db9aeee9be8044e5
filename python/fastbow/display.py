"""Tables for terminals and notebooks, with users' text escaped."""

import html
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

_SIDES = {"l": "left", "r": "right"}
# Control characters, surrogates, line separators, and the marks that change the direction of text.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")


def printable(value: object, longest: int = 80) -> str:
    """Cut a value to one line, and spell out control characters so no terminal acts on them."""
    text = str(value)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def _escaped(value: object) -> str:
    return html.escape(printable(value, 400))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def term_text(term: object) -> str:
    """Quote a term, unless it is plain where it starts and ends."""
    text = str(term)
    ends_word = text and (text[-1].isalnum() or unicodedata.category(text[-1])[0] == "M")
    return text if text[:1].isalnum() and ends_word and "," not in text else f'"{text}"'


def text_width(text: str) -> int:
    """Return the number of cells that the text takes in a terminal."""
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in visible)


@dataclass(frozen=True)
class Table:
    """``align`` has an "l" or an "r" for each column."""

    header: Sequence[object]
    rows: Sequence[Sequence[object]]
    align: str

    def text(self) -> str:
        cells = [[printable(cell, 200) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(text_width, column)) for column in zip(*cells, strict=True)]

        def padded(cell: str, width: int, side: str) -> str:
            gap = " " * (width - text_width(cell))
            return gap + cell if side == "r" else cell + gap

        return "\n".join("  ".join(map(padded, row, widths, self.align)).rstrip() for row in cells)

    def html(self) -> str:
        def line(tag: str, row: Sequence[object]) -> str:
            cells = "".join(
                f'<{tag} style="text-align:{_SIDES[side]}">{_escaped(cell)}</{tag}>'
                for cell, side in zip(row, self.align, strict=True)
            )
            return f"<tr>{cells}</tr>"

        head, body = line("th", self.header), "".join(line("td", row) for row in self.rows)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


class Displayed:
    """A base for results that show themselves as the sentences and tables of ``_blocks``."""

    def _blocks(self) -> Iterable[str | Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        blocks = self._blocks()
        return "\n\n".join(b.text() if isinstance(b, Table) else printable(b, 400) for b in blocks)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        parts = (
            b.html() if isinstance(b, Table) else f"<p>{_escaped(b)}</p>" for b in self._blocks()
        )
        # These classes keep a notebook from typesetting text between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
