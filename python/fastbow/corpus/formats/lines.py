"""One document on each line, alone or with fastText's labels."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from fastbow.corpus.formats.blocks import Block, blocks
from fastbow.corpus.formats.source import Chunk, Source

LABEL_PREFIX = "__label__"
_LABEL = re.compile(rf"{LABEL_PREFIX}(?<!\S{LABEL_PREFIX})(\S+)[ \t]*", re.ASCII)


def lines_of(block: Block) -> list[bytes]:
    lines = block.data.split(b"\n")[:-1]
    return [line.rstrip(b"\r") for line in lines] if b"\r" in block.data else lines


class Lines(Source):
    """A blank line is an empty document, so that results line up with the file."""

    def _inspect(self) -> None:
        self.refuse_columns("one document to a line", "text", "label", "id")
        self.lacks_labels = (
            f"{self.name} is read as one document to a line, so it has no labels. If it is a "
            "table, choose its columns with --text and --label, and --no-header if unnamed."
        )

    def chunks(self) -> Iterator[Chunk]:
        return map(self._chunk, blocks(self))

    def _chunk(self, block: Block) -> Chunk:
        faults: dict[int, str] = {}
        texts, first = self.decoded(lines_of(block), faults), block.line
        return Chunk(texts, None, None, lambda row: f"line {first + row}", block.size, faults)


class FastText(Lines):
    def _inspect(self) -> None:
        self.refuse_columns("fastText's lines", "text", "label", "id")

    def _chunk(self, block: Block) -> Chunk:
        lines, faults = lines_of(block), dict[int, str]()
        kept = [at for at, line in enumerate(lines) if line.strip()]
        decoded = self.decoded([lines[at] for at in kept], faults).to_pylist()
        parts = list(map(_LABEL.split, decoded))
        texts = pa.array(["".join(part[::2]) for part in parts], pa.large_string())
        labels = None if self.options.label is False else _labels([part[1::2] for part in parts])
        line = block.line
        return Chunk(texts, labels, None, lambda at: f"line {line + kept[at]}", block.size, faults)


def _labels(sets: list[list[str]]) -> Any:
    if max(map(len, sets), default=0) > 1:
        return pa.array([labels or None for labels in sets], pa.list_(pa.string()))
    return pa.array([labels[0] if labels else None for labels in sets], pa.string())
