"""The verb that builds or changes a saved index."""

import os
import re
from collections.abc import Sequence
from typing import Any

import click

import fastbow
from fastbow.cli import model_options, options
from fastbow.cli.command import counted, main, tell
from fastbow.cli.options import Options
from fastbow.storage.atomic import check_writable, locked
from fastbow.storage.locations import is_remote


@main.command()
@click.argument("data", nargs=-1)
@click.option("-o", "--output", metavar="FILE", required=True, help="The index to write or change.")
@click.option("--id", metavar="COL", help="The column of ids. By default, records go by number.")
@click.option(
    "--metadata", metavar="COL", multiple=True, help="A column to filter by, and to show."
)
@click.option("--add", is_flag=True, help="Add DATA to the index. A known id is replaced.")
@click.option("--remove", metavar="ID", multiple=True, help="Take this id out of the index.")
@options.reading
@options.analysis
def index(
    data: tuple[str, ...], output: str, add: bool, remove: tuple[str, ...], **given: Any
) -> None:
    """Build an index for search, or change one.

    --metadata and --remove may be repeated. The file changes all at once, or not at all.

    \b
    Example:
      fastbow index articles.csv --id id --metadata shelf --weighting bm25 -o articles.fastbow
      fastbow index new.csv --id id --add --remove 17 -o articles.fastbow
    """
    if bool(data) != (add or not remove):
        raise click.UsageError("Give DATA to build an index, DATA and --add, or only --remove.")
    if output == "-":
        raise click.UsageError("-o needs the name of a file.")
    check_writable(output)
    if not (add or remove):
        built = fastbow.SimilarityIndex(model_options.vectorizer_of(given))
        fastbow.save(built := _with_records(built, data, given), output)
    else:
        model_options.refuse(given, model_options.ANALYSIS, "--add or --remove")
        # Two changes at once would each start from the old file, and one would be lost.
        with locked(output if is_remote(output) else os.path.dirname(os.path.realpath(output))):
            built = saved_index(output)
            if remove:
                built.remove(_as_ids(built, remove, are_numbers_from_1=True))
            fastbow.save(built := _with_records(built, data, given) if add else built, output)
    click.echo(f"The index has {counted(built.n_documents_, 'record')}.")


def saved_index(path: str) -> Any:
    if not isinstance(found := model_options.saved_model(path), fastbow.SimilarityIndex):
        raise ValueError(f"{path} holds a {type(found).__name__}, not an index.")
    return found


def indexed_texts(index: Any) -> Any:
    """The index's `IndexedTexts`. One that has just been fitted or loaded has a single segment."""
    from fastbow.sklearn_compat.fitted_state import state_of

    return state_of(index)


def metadata_name(index: Any, wanted: str) -> Any:
    """The index's column that a user's name stands for, as in a file. Any other name stays."""
    from fastbow.corpus.formats.source import columns_named

    names = indexed_texts(index).columns
    return next((names[at] for at in columns_named(wanted, list(map(str, names)))), wanted)


def _with_records(index: Any, data: Sequence[str], given: Options) -> Any:
    from fastbow.corpus.cells import plain_column
    from fastbow.corpus.loaded import LoadedCorpus

    # Added records get the columns that the index has, without those being named again.
    state, named = indexed_texts(index), (metadata_name(index, n) for n in given["metadata"])
    names = dict.fromkeys(map(str, [*state.columns, *named]))
    records = LoadedCorpus(options.corpus_of(given | {"keep": tuple(names)}, data))
    if state.segments and (records.ids is None) != (state.next_position is not None):
        raise ValueError(
            "The index has ids, so name their column with --id."
            if records.ids is None
            else "The index goes by record numbers, so leave --id out."
        )
    ids = None if records.ids is None else records.ids.to_pylist()
    for blank in {"", None}.intersection(ids or ()):
        raise ValueError(f"Record {records.numbers[(ids or []).index(blank)]:,} has no id.")
    firsts: dict[Any, int] = {}
    for number, key in zip(records.numbers.tolist(), ids or (), strict=False):
        if firsts.setdefault(key, number) != number:
            raise ValueError(f"Records {firsts[key]:,} and {number:,} have the same id, {key!r}.")
    if ids is None and records.corpus.skipped:
        tell("Warning: the index numbers only the records that it has. To name them, pass --id.")
    metadata = {name: plain_column(records.columns[records.column_name(name)]) for name in names}
    ids = _as_ids(index, ids) if ids and state.segments else ids
    return index.add(records.texts, ids=ids, metadata=metadata)


def _as_ids(index: Any, given: Sequence[Any], *, are_numbers_from_1: bool = False) -> list[Any]:
    """A CSV or a flag holds only text, while an index may have numbers; and the other way round."""
    state = indexed_texts(index)
    if state.live_ids.dtype == object:
        known = {str(each): each for each in state.live_ids.tolist()}
        return [known.get(str(each), str(each)) for each in given]
    numbers = [int(e) if re.fullmatch("0|-?[1-9][0-9]*", str(e)) else e for e in given]
    if not are_numbers_from_1 or state.next_position is None:
        return numbers
    for unknown in set(numbers).difference((state.live_ids + 1).tolist()):
        raise ValueError(f"The index has no record {unknown!r}.")
    return [number - 1 for number in numbers]
