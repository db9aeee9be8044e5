"""One document on each line, alone or with fastText's labels."""

from collections.abc import Iterator
from dataclasses import replace

from fastbow.corpus.formats.blocks import blocks
from fastbow.corpus.formats.source import Chunk, Source
from fastbow.engine import native

LABEL_PREFIX = "__label__"


class Lines(Source):
    """A blank line is an empty document, so that results line up with the file."""

    def _inspect(self) -> None:
        self.refuse_columns("one document to a line", "text", "label", "id")
        self.lacks_labels = (
            f"{self.name} is read as one document to a line, so it has no labels. If it is a "
            "table, choose its columns with --text and --label, and --no-header if unnamed."
        )

    def chunks(self) -> Iterator[Chunk]:
        return (self.chunk_of(native.read_lines(block), block.size) for block in blocks(self))


class FastText(Lines):
    def _inspect(self) -> None:
        self.refuse_columns("fastText's lines", "text", "label", "id")

    def chunks(self) -> Iterator[Chunk]:
        for block in blocks(self):
            chunk = self.chunk_of(native.read_fasttext(block), block.size)
            yield replace(chunk, labels=None) if self.options.label is False else chunk
