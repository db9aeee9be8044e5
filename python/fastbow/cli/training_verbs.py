"""The verbs that learn from data: train, audit and vectorize."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import fastbow
from fastbow.cli import model_options, options
from fastbow.cli.command import main, shows_progress, tell, with_flags
from fastbow.cli.options import Options
from fastbow.display import counted
from fastbow.errors import ParameterError
from fastbow.storage.atomic import check_writable, replacing
from fastbow.storage.locations import canonical

if TYPE_CHECKING:
    from fastbow.classifiers.text import TextClassifier
    from fastbow.metrics.evaluation import Evaluation
    from fastbow.training.path import Outcome, Plan


@main.command()
@options.data
@click.option("-o", "--output", metavar="MODEL", required=True, help="The model file to write.")
@options.label
@options.numeric_labels
@options.reading
@click.option("--tune", is_flag=True, help="Try many analyses and models, and keep the best.")
@options.number(
    "--holdout",
    metavar="SHARE",
    type=options.Number(0, 0.5),
    default=0.2,
    help="The share of the records to calibrate and score on. By default 0.2; 0 skips that trial.",
)
@model_options.analysis
@options.choice("--model", model_options.MODELS, "By default, nb.")
@options.number("--alpha", type=options.ABOVE_ZERO, help="Naive Bayes's smoothing.")
@options.number("-C", "C", type=options.ABOVE_ZERO, help="How closely a linear model fits.")
@options.count("--neighbors", metavar="K", help="For knn. By default, 5.")
@options.number(
    "--threshold",
    help="The score from which the second of two classes, or each of several labels, is given.",
)
@options.choice("--class-weight", ["balanced"], "Make small classes count as much as large ones.")
@options.min_confidence
@options.number(
    "--target-accuracy",
    type=options.Number(0, 1, min_open=True),
    help="Choose the --min-confidence that answers the most records at this accuracy.",
)
@options.number(
    "--max-size",
    metavar="MB",
    type=options.ABOVE_ZERO,
    help="Prune the model to so many megabytes.",
)
@click.option("--html", metavar="FILE", help="Also write the held-out scores as a page.")
@options.id_of_mistakes
@options.max_terms
@options.number(
    "--matrix-memory",
    metavar="MB",
    type=options.Number(0),
    help="The memory for holding all rows. More stay on disk. By default, half of all.",
)
@options.temp_dir
@options.scheduler
def train(data: tuple[str, ...], output: str, holdout: float, **given: Any) -> None:
    """Train a classifier, and report its scores on held-out records.

    The saved model is then trained on all the records, and its scores are calibrated. By default
    it is Naive Bayes on log-tfidf of 1-2-grams of words and symbols. From 1,000 records up, it
    keeps no term that only one record has, unless --min-df 1 is given.

    \b
    Example:
      fastbow train reviews.csv -o reviews.fastbow
      fastbow train 'mail/*.parquet' --text body --label folder --tune -o mail.fastbow
    """
    from fastbow.corpus.reading import require_labels

    if given["tune"]:
        analysis = (name for name in model_options.ANALYSIS if name not in ("min_df", "hash"))
        chosen = (*analysis, "model", *model_options.MODEL_SETTINGS)
        model_options.refuse(given, chosen, "--tune")
        if given["hash"]:
            model_options.refuse(given, ["min_df"], "--hash, which keeps no vocabulary")
    if given["target_accuracy"] is not None:
        model_options.refuse(given, ["min_confidence"], "--target-accuracy")
    if not holdout:
        model_options.refuse(given, ["target_accuracy", "html"], "--holdout 0")
    if (html := given["html"]) is None:
        model_options.refuse(given, ["id"], "train without --html, which lists no mistakes")
    elif canonical(html) == canonical(output):
        raise click.UsageError("--html and -o name the same file.")
    else:
        check_writable(html)
    if given["model"] == "knn":
        model_options.refuse(given, ["class_weight", "max_size"], "--model knn")
    if output == "-":
        raise click.UsageError("-o needs the name of a file, as the scores are printed.")
    check_writable(output)
    corpus = options.corpus_of(given, data, has_labels=True)
    # These checks come before the slow import of scikit-learn, so that they answer at once.
    require_labels(corpus)
    from fastbow.jobs.job import Job
    from fastbow.jobs.training import train_by_plan

    pages = list[str]()

    def draw(trial: "TextClassifier", report: "Evaluation") -> None:
        from fastbow.cli.report import page

        title = f"Held-out records of {', '.join(map(os.path.basename, data))}"
        pages.append(page(trial, report, title))

    plan = replace(_plan(given), holdout=holdout, on_report=draw if html else None)
    with options.client_of(given["scheduler"]) as client:
        job = Job(corpus, None, client, shows_progress(), temp_dir=given["temp_dir"])
        outcome = train_by_plan(job, plan, _cap(given), given["matrix_memory"])
    fastbow.save(outcome.model, output)
    for text in pages:
        with replacing(html) as file:
            file.write(text.encode())
    if failure := outcome.findings.failure:
        cause = with_flags(ParameterError(*failure))
        tell(f"Warning: there are no scores{' and no page' * bool(html)}, as {cause}")
    click.echo("\n\n".join(_paragraphs(outcome, plan)))


def _plan(given: Options) -> "Plan":
    from fastbow.training.path import Plan
    from fastbow.training.search import Search

    template = fastbow.TextClassifier(
        threshold=given["threshold"], min_confidence=given["min_confidence"]
    )
    is_balanced, search = bool(given["class_weight"]), None
    if given["tune"]:
        scoring = "f1_macro" if is_balanced else "accuracy"
        search = Search(scoring=scoring, min_df=given["min_df"], hashed_columns=given["hash"])
    else:
        template.vectorizer = model_options.vectorizer_of(given, classifies=True)
        template.classifier = model_options.classifier_of(given)
    return Plan(
        template,
        search=search,
        drops_single_terms=given["min_df"] is None and given["hash"] is None,
        is_balanced=is_balanced,
        accuracy=given["target_accuracy"],
        megabytes=given["max_size"],
        reports=True,
    )


def _paragraphs(outcome: "Outcome", plan: "Plan") -> Iterator[str]:
    from fastbow.classifiers.text import text_model

    model, findings = outcome.model, outcome.findings
    if plan.search:
        yield "\n".join([*repr(model.tuning_).splitlines()[:-2][:8], "(inspect shows them all)"])
    if report := findings.report:
        yield f"Scores on held-out records:\n\n{report!r}"
    if report and report.abstained and findings.answered_interval:
        low, high = findings.answered_interval
        yield (
            f"On new texts, expect an accuracy of {low:.3f} to {high:.3f} (95% interval) on the "
            f"{report.coverage:.0%} or so that are answered. The accuracy at the top counts the "
            "others as wrong."
        )
    elif findings.interval:
        low, high = findings.interval
        yield f"On new texts, expect an accuracy of {low:.3f} to {high:.3f} (95% interval)."
    if outcome.copies:
        copies = f"{'About ' * outcome.is_estimate}{counted(outcome.copies, 'record')}"
        sides = " Copies stayed on one side." if report else ""
        yield f"{copies} repeated an earlier text, or nearly.{sides}"
    if report and outcome.unscored:
        yield (
            f"The scores leave out {counted(outcome.unscored, 'record')} whose texts are repeated "
            "very often. If new texts will repeat them too, evaluate on a sample of new texts."
        )
    if plan.accuracy is not None:
        cutoff = f"{model.min_confidence:.4f}"
        yield f"For an accuracy of {plan.accuracy:g}, the minimum confidence is {cutoff}."
    if pruning := getattr(model, "pruning_", None):
        cost = "With no held-out records, its cost in accuracy is not known."
        if "accuracy" in pruning:
            accuracies = f"{pruning['accuracy_before']:.4f} to {pruning['accuracy']:.4f}"
            cost = f"Held-out accuracy, with every text answered, went from {accuracies}."
        sizes = f"{pruning['megabytes_before']:,.3f} MB to {pruning['megabytes']:,.3f} MB"
        is_whole = pruning["megabytes"] == pruning["megabytes_before"]
        yield "It fits --max-size without pruning." if is_whole else f"Pruned from {sizes}. {cost}"
    if not hasattr(model, "calibration_"):
        yield "Its scores are not calibrated, since that needs held-out records."
    classes, terms = counted(len(model.classes_), "class"), counted(text_model(model).width, "term")
    yield f"Saved a model of {classes} and {terms}, trained on all the records."


@main.command()
@options.data
@options.output
@options.count("--top", help="The records to list. By default, as many as seem wrong, or 20.")
@click.option("--copies", metavar="FILE", help="Also list all the copies whose labels differ.")
@options.id_column
@options.label
@options.numeric_labels
@options.reading
def audit(data: tuple[str, ...], output: str, copies: str | None, **given: Any) -> None:
    """List the records whose labels are most likely wrong.

    Each record is judged by models that saw neither it nor its copies. A summary tells how many
    labels seem wrong, which classes are confused, and which copies have different labels.

    \b
    Example:
      fastbow audit tickets.csv --id ticket --top 200 -o suspects.xlsx
    """
    from fastbow.corpus.reading import require_labels

    if copies is not None and canonical(copies) == canonical(output):
        raise click.UsageError("--copies and -o name the same file.")
    if copies == "-":
        raise click.UsageError("--copies needs the name of a file.")
    corpus = options.corpus_of(given, data, has_labels=True)
    require_labels(corpus)
    writer = options.writer_of(given | {"output": output}, corpus)
    writer_of_copies = copies and options.writer_of(given | {"output": copies}, corpus)
    found = fastbow.corpus.audit(corpus, top=given["top"], progress=shows_progress())
    writer.write(found.suspects)
    if writer_of_copies:
        writer_of_copies.write(found.copies)
    click.echo(repr(found), sys.stderr if output == "-" else sys.stdout)


def _cap(given: Options) -> int:
    from fastbow.jobs.counting import MOST_TERMS

    return given["max_terms"] or MOST_TERMS


@main.command()
@options.data
@click.option("-o", "--output", metavar="DIR", required=True, help="The folder to write.")
@click.option("--vectorizer", metavar="FILE", help="Apply this saved vectorizer, or this model's.")
@options.id_column
@options.label
@options.reading
@model_options.analysis
@options.max_terms
@options.temp_dir
@options.scheduler
def vectorize(data: tuple[str, ...], output: str, **given: Any) -> None:
    """Write a sparse matrix in shards, with its vectorizer.

    By default it is tf-idf of words. Run again after a failure, it keeps the finished shards.

    \b
    Example:
      fastbow vectorize 'pages/*.jsonl.gz' --min-df 5 -o vectors
    """
    corpus = options.corpus_of(given, data, has_labels=True)
    if (path := given["vectorizer"]) is None:
        vectorizer = model_options.vectorizer_of(given)
    else:
        model_options.refuse(given, model_options.ANALYSIS, "--vectorizer")
        vectorizer = model_options.saved_model(path)
        vectorizer = getattr(vectorizer, "vectorizer_", vectorizer)
    settings = {
        "max_terms": _cap(given),
        "progress": shows_progress(),
        "temp_dir": given["temp_dir"],
    }
    with options.client_of(given["scheduler"]) as client:
        shards = fastbow.corpus.vectorize(corpus, output, vectorizer, client=client, **settings)
    rows, columns = counted(shards.shape[0], "row"), counted(shards.shape[1], "column")
    click.echo(f"Wrote {rows} of {columns} in {counted(len(shards), 'shard')}.")
