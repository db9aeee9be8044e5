"""The verbs that use a saved model: predict, evaluate, explain and inspect."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

import fastbow
from fastbow.cli import options
from fastbow.cli.command import main, shows_progress
from fastbow.cli.model_options import saved_model
from fastbow.display import Table, printable
from fastbow.storage.atomic import check_writable, replacing

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from fastbow.text_model.model import TextModel


@main.command()
@options.model_file
@options.data
@options.output
@options.id_column
@options.count("--top", default=1, help="Labels for each row.")
@options.min_confidence
@options.reading
@options.scheduler
def predict(model_path: str, data: tuple[str, ...], output: str, top: int, **given: Any) -> None:
    """Write a label and its score for each record, in order.

    \b
    Example:
      fastbow predict reviews.fastbow new-reviews.csv --id id -o predictions.csv
      fastbow predict tickets.fastbow inbox.xlsx --keep-all -o routed.xlsx
      echo 'It broke in a week' | fastbow predict reviews.fastbow -
    """
    model, remembered = _model_to_predict(model_path)
    from fastbow.jobs.predicting import abstaining

    model = abstaining(model, given["min_confidence"])
    corpus = options.corpus_of(given, data, remembered=remembered)
    # A progress bar would garble rows that are printed on the same terminal.
    progress = shows_progress() and not (output == "-" and sys.stdout.isatty())
    with options.client_of(given["scheduler"]) as client:
        settings = {"client": client, "progress": progress}
        guards = not given["no_formula_guard"]
        fastbow.corpus.predict(model, corpus, output, top=top, formula_guard=guards, **settings)


def _model_to_predict(path: str) -> tuple["BaseEstimator | TextModel", options.Options]:
    """The model and its columns. Imports take as long as loading it, so the two overlap."""
    from concurrent.futures import ThreadPoolExecutor
    from importlib import import_module

    from fastbow.storage import container

    with ThreadPoolExecutor(1) as pool:
        # A pipe or a URL could keep the thread, and so Ctrl-C, waiting.
        contents = pool.submit(container.read, path) if os.path.isfile(path) else None
        from fastbow.storage.model_file import ModelFile

        file = ModelFile(path, contents.result() if contents else None)
        model = pool.submit(fastbow.TextModel.in_file, file)
        import_module("fastbow.jobs.predicting")
        return saved_model(file) if isinstance(
            model.result(), str
        ) else model.result(), file.columns()


@main.command()
@options.model_file
@options.data
@options.label
@options.id_of_mistakes
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("--html", metavar="FILE", help="Also write the report as a page.")
@options.min_confidence
@options.reading
@options.scheduler
def evaluate(model_path: str, data: tuple[str, ...], html: str | None, **given: Any) -> None:
    """Score a model on labelled records.

    \b
    Example:
      fastbow evaluate reviews.fastbow new-reviews.csv --html report.html
    """
    from fastbow.jobs.predicting import abstaining
    from fastbow.storage.model_file import ModelFile

    file = ModelFile(model_path)
    corpus = options.corpus_of(given, data, has_labels=True, remembered=file.columns())
    if html is not None:
        check_writable(html)
    model = saved_model(file)
    del file
    with options.client_of(given["scheduler"]) as client:
        scored = abstaining(model, given["min_confidence"])
        report = fastbow.corpus.evaluate(scored, corpus, client=client, progress=shows_progress())
    if html is not None:
        from fastbow.cli.report import page

        title = f"{os.path.basename(model_path)} on {', '.join(map(os.path.basename, data))}"
        with replacing(html) as output:
            output.write(page(model, report, title).encode())
    skipped = {"skipped": corpus.skipped, "unlabelled": corpus.unlabelled}
    click.echo(json.dumps(report.to_dict() | skipped) if given["as_json"] else repr(report))


@main.command()
@options.model_file
@click.argument("text")
@click.option("--label", help="Explain this class, and not the predicted one.")
@options.threads
def explain(model_path: str, text: str, label: str | None) -> None:
    """Show which terms decide the label of one text.

    \b
    Example:
      fastbow explain reviews.fastbow 'It broke in a week'
      fastbow explain reviews.fastbow - < letter.txt
    """
    from fastbow.storage.model_file import ModelFile

    model = fastbow.TextModel.in_file(file := ModelFile(model_path))
    if isinstance(model, str) and not isinstance(
        model := saved_model(file), fastbow.TextClassifier
    ):
        raise ValueError(f"{model_path} holds a {type(model).__name__}, which cannot explain.")
    text = sys.stdin.buffer.read().decode("utf-8-sig") if text == "-" else text
    classes = {str(known): known for known in model.classes_.tolist()}
    click.echo(repr(model.explain(text, label and classes.get(label, label))))


@main.command()
@options.model_file
@options.count("--top", default=8, help="Terms for each class.")
def inspect(model_path: str, top: int) -> None:
    """Show a model file's settings, classes and most telling terms.

    \b
    Example:
      fastbow inspect reviews.fastbow
    """
    from fastbow.saving import EstimatorFile

    file = EstimatorFile(model_path)
    model = file.model()
    click.echo(
        Table(("file", model_path), list(_facts(model, file.version, file.columns())), "ll").text()
    )
    if isinstance(model, fastbow.TextClassifier):
        try:
            click.echo(f"\n{model.top_features(top)!r}")
        except ValueError as error:
            click.echo(f"\n{printable(error, 400)}")
    if hasattr(model, "tuning_"):
        click.echo(f"\n{model.tuning_!r}")


def _facts(
    model: "BaseEstimator", version: int, columns: options.Options
) -> Iterator[tuple[str, object]]:
    yield "format", f"version {version}"
    has_parts = hasattr(model, "vectorizer_")
    yield "kind", type(model).__name__ if has_parts else " ".join(repr(model).split())
    for name in ("vectorizer_", "classifier_"):
        if hasattr(model, name):
            yield name.rstrip("_"), " ".join(repr(getattr(model, name)).split())
    for name in ("threshold", "min_confidence"):
        if getattr(model, name, None) is not None:
            yield name.replace("_", " "), getattr(model, name)
    for name, value in columns.items():
        is_list = isinstance(value, tuple)
        yield (f"{name} columns", ", ".join(value)) if is_list else (name.replace("_", " "), value)
    if hasattr(model, "calibration_"):
        yield "calibrated", f"on {model.calibration_.texts:,} held-out texts"
    if hasattr(vectorizer := getattr(model, "vectorizer_", model), "get_feature_names_out"):
        with suppress(AttributeError, ValueError):
            yield "terms", f"{len(vectorizer.get_feature_names_out()):,}"
    if hasattr(model, "n_documents_"):
        yield "documents", f"{model.n_documents_:,}"
    if hasattr(counted := getattr(model, "classifier_", model), "class_count_"):
        yield "documents", f"{counted.class_count_.sum():,.0f}"
    if hasattr(model, "classes_"):
        yield "classes", f"{len(model.classes_):,}: {', '.join(map(str, model.classes_))}"
