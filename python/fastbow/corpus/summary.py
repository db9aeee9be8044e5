"""What a pass over a corpus found: its size, its bad records and its labels."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from fastbow.corpus.chunks import CheckedChunk
from fastbow.corpus.formats.source import CorpusError, listed
from fastbow.display import printable

_WHOLE_NUMBER = re.compile(r"^(-?\d+)[.,]0+$")
_PRINTED_LIST = re.compile(r"""\[\s*(['"]).*\1\s*\]""")


@dataclass
class ReadSummary:
    """The totals of some chunks. Summaries that workers made separately can be merged."""

    documents: int = 0
    size: int = 0
    skipped: int = 0
    first_fault: str | None = None
    first_warning: str | None = None
    #: Each label, with the file in which it was first met.
    labels: dict[object, str] = field(default_factory=dict)
    has_label_lists: bool = False

    @classmethod
    def of(cls, part: CheckedChunk) -> "ReadSummary":
        kept = len(part.texts)
        summary = cls(kept, part.size, len(part.is_kept) - kept, part.first_fault, part.warning)
        if part.labels is not None and not part.source.passes_labels:
            summary.has_label_lists = pa.types.is_list(part.labels.type)
            labels = part.labels.flatten() if summary.has_label_lists else part.labels
            summary.labels = dict.fromkeys(labels.unique().to_pylist(), part.source.name)
        return summary

    def merge(self, other: "ReadSummary") -> None:
        self.documents += other.documents
        self.size += other.size
        self.skipped += other.skipped
        self.has_label_lists |= other.has_label_lists
        self.first_fault = self.first_fault or other.first_fault
        self.first_warning = self.first_warning or other.first_warning
        if self.labels and other.labels:
            (ours, here), (theirs, there) = (next(iter(s.labels.items())) for s in (self, other))
            if type(ours) is not type(theirs):
                raise CorpusError(
                    f"The labels of {here} and {there} are of different types, such as "
                    f"{printable(repr(ours))} and {printable(repr(theirs))}."
                )
        for label, name in other.labels.items():
            self.labels.setdefault(label, name)

    def warnings(self) -> Iterator[str]:
        if self.skipped:
            records = f"{self.skipped:,} bad record{'s' * (self.skipped > 1)}"
            yield f"Skipped {records}. The first: {self.first_fault}"
        if self.first_warning:
            yield self.first_warning
        names, spellings = list(map(str, self.labels)), defaultdict(list)
        for label in names:
            spellings[_WHOLE_NUMBER.sub(r"\1", label.strip().casefold())].append(label)
        if alike := [label for same in spellings.values() if len(same) > 1 for label in same]:
            ways = "case, spaces or a zero fraction"
            yield f"Labels that differ only in {ways} are kept apart: {listed(alike)}."
        if self.has_label_lists:
            return
        if lists := list(filter(_PRINTED_LIST.fullmatch, names)):
            yield (
                f"Each of {listed(lists[:3])} is read as one label. If they are lists, save the "
                "table as JSON or Parquet, or join them with | and pass --label-separator '|'."
            )
        for separator in "|;,":
            parts = ((name, name.split(separator)) for name in names if separator in name)
            if joined := [n for n, own in parts if any(p.strip() in self.labels for p in own)]:
                yield (
                    f"Each of {listed(joined[:3])} is read as one label. If they are several, "
                    f"pass --label-separator '{separator}'."
                )
