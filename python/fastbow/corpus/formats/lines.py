"""One document on each line, alone or with fastText's labels."""

import pyarrow as pa

from fastbow.core import native
from fastbow.corpus.cells import as_strings
from fastbow.corpus.formats.blocks import Block
from fastbow.corpus.formats.source import Chunk
from fastbow.corpus.formats.text_file import TextFile


class Lines(TextFile):
    """A blank line is an empty document, so that results line up with the file."""

    def _inspect(self) -> None:
        self.refuse_columns("one document to a line", "text", "label", "id")
        self.lacks_labels = (
            f"{self.name} is read as one document to a line, so it has no labels. If it is a "
            "table, choose its columns with --text and --label, and --no-header if unnamed."
        )
        self.kept = [("text", pa.large_string()) for _ in self.choose_kept(["text"])]

    def decode(self, piece: Block) -> Chunk:
        chunk = self.chunk_of(native.read_lines(piece), piece.size)
        chunk.kept = [chunk.texts for _ in self.kept]
        return chunk


class FastText(TextFile):
    def _inspect(self) -> None:
        self.refuse_columns("fastText's lines", "text", "label", "id")
        names = ["text", "label"]
        self.kept = [(names[at], pa.large_string()) for at in self.choose_kept(names)]

    def decode(self, piece: Block) -> Chunk:
        chunk = self.chunk_of(native.read_fasttext(piece), piece.size)
        columns = {"text": chunk.texts, "label": chunk.labels}
        chunk.kept = [as_strings(columns[name]) for name, _ in self.kept]
        chunk.labels = None if self.options.label is False else chunk.labels
        return chunk
