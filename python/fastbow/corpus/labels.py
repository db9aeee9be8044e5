"""What the labels in files mean: which spellings are one class, and what is no class at all."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

import pyarrow as pa

from fastbow.corpus.formats.source import CorpusError, listed
from fastbow.display import printable
from fastbow.errors import Message, Parameter

# Three zeros could be a group of thousands.
_ZERO_FRACTION = re.compile(r"^(-?\d+)[.,]00?$")
_PRINTED_LIST = re.compile(r"""\[\s*(['"]).*\1\s*\]""")
# A leading zero marks a code.
_QUANTITY = re.compile(r"[-+]?[$€£]?(?!0\d)\d[\d.,]*(?:[eE][-+]?\d+)?\s?[%€]?")
_CLASS_COLUMN = re.compile("label|class|categor|code|topic|intent|cluster", re.I)
_MOST_RATINGS = 20
_SPACES = " \t\r\n\u00a0\u200b\ufeff"


def trimmed(label: str) -> str:
    return label.strip().strip(_SPACES)


def class_key(label: object) -> str:
    """Equal for labels that differ only in case, outer spaces, Unicode form or a zero fraction."""
    text = unicodedata.normalize("NFD", trimmed(str(label))).casefold()
    return _ZERO_FRACTION.sub(r"\1", unicodedata.normalize("NFD", text))


def respellings(counts: Mapping[object, int], known: Collection[object] = ()) -> dict[str, str]:
    """The class of each label that is not its commonest spelling, and is not one of ``known``."""
    spellings, taken = defaultdict[str, Counter[str]](Counter), set(map(class_key, known))
    keys = {label: class_key(label) for label in counts if isinstance(label, str)}
    for label, key in keys.items():
        spellings[key][trimmed(label)] += counts[label]
    classes = {label: spellings[key].most_common(1)[0][0] for label, key in keys.items()}
    return {old: new for old, new in classes.items() if old != new and keys[old] not in taken}


def merged_note(classes: Mapping[str, str]) -> str:
    pairs = [f"'{printable(old, 30)}' as '{printable(new, 30)}'" for old, new in classes.items()]
    more = f", and {len(pairs) - 10:,} more" * (len(pairs) > 10)
    return f"Merged the spellings of labels: read {', '.join(pairs[:10])}{more}."


def respelled(labels: pa.Array, classes: Mapping[str, str]) -> pa.Array:
    if pa.types.is_list(labels.type):
        rows = ([classes.get(label, label) for label in row] for row in labels.to_pylist())
        return pa.array([list(dict.fromkeys(row)) for row in rows], labels.type)
    encoded = labels.dictionary_encode()
    names = [classes.get(label, label) for label in encoded.dictionary.to_pylist()]
    return pa.array(names, labels.type).take(encoded.indices)


def refuse_quantities(counts: Mapping[object, int], name: str, column: str) -> None:
    """Many different numbers are a quantity, unless they are whole, repeat and look like codes."""
    keys = {class_key(label): None for label in counts}
    numbers = [key for key in keys if _QUANTITY.fullmatch(key)]
    if len(numbers) <= max(_MOST_RATINGS, 0.9 * len(keys)):
        return
    if all(number.removeprefix("-").isdecimal() for number in numbers):
        values, repeats = list(map(float, numbers)), sum(counts.values()) / len(keys)
        count_up = -1 <= min(values) <= max(values) / 10 and max(values) < 2 * len(values)
        if (count_up and repeats >= 2) or (_CLASS_COLUMN.search(column) and repeats >= 10):
            return
    raise CorpusError(
        f"The labels of {name} look like a quantity: they are {len(numbers):,} different numbers, "
        f"such as {listed(numbers[:3])}. Choose another column with ",
        Parameter("label", ...),
        " or, if each number is a class, pass ",
        Parameter("numeric_labels", True),
        ".",
    )


def doubts_about_lists(labels: Collection[object]) -> Iterator[Message]:
    """Warnings about single labels that may each hold several."""
    names = list(map(str, labels))
    if lists := list(filter(_PRINTED_LIST.fullmatch, names)):
        doubt = f"Each of {listed(lists[:3])} is read as one label. If they are lists, save "
        advice = "the table as JSON or Parquet, or join them with | and pass "
        yield doubt, advice, Parameter("label_separator", "|"), "."
    for separator in "|;,":
        parts = ((name, name.split(separator)) for name in names if separator in name)
        if joined := [n for n, own in parts if any(p.strip() in labels for p in own)]:
            doubt = f"Each of {listed(joined[:3])} is read as one label. Pass "
            yield doubt, Parameter("label_separator", separator), " if they are several."
