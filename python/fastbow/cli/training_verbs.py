"""The verbs that learn from data: train and vectorize."""

import sys
from itertools import islice
from typing import Any

import click

import fastbow
from fastbow.cli import model_options, options
from fastbow.cli.command import counted, main, shows_progress, tell
from fastbow.cli.options import Options
from fastbow.storage.atomic import check_writable


@main.command()
@options.data
@click.option("-o", "--output", metavar="MODEL", required=True, help="The model file to write.")
@options.label
@options.reading
@click.option("--tune", is_flag=True, help="Try many analyses and models, and keep the best.")
@options.number(
    "--holdout",
    metavar="SHARE",
    type=options.Number(0, 0.5),
    default=0.2,
    help="The share of each class to score on. By default 0.2; 0 skips that trial.",
)
@options.analysis
@options.choice("--model", model_options.MODELS, "By default, nb.")
@options.number("--alpha", type=options.ABOVE_ZERO, help="Naive Bayes's smoothing.")
@options.number("-C", "C", type=options.ABOVE_ZERO, help="How closely a linear model fits.")
@options.count("--neighbors", metavar="K", help="For knn. By default, 5.")
@options.number(
    "--threshold",
    help="The score from which the second of two classes, or each of several labels, is given.",
)
@options.number("--min-confidence", help="Below this score, give no label.")
@options.max_terms
@options.scheduler
def train(data: tuple[str, ...], output: str, holdout: float, **given: Any) -> None:
    """Train a classifier, and report its scores on held-out records.

    The saved model is then trained on all the records. By default it is Naive Bayes on
    log-tfidf of 1-2-grams of words and symbols.

    \b
    Example:
      fastbow train reviews.csv -o reviews.fastbow
      fastbow train 'mail/*.parquet' --text body --label folder --tune -o mail.fastbow
    """
    from fastbow.corpus.reading import require_labels

    if given["tune"]:
        chosen = (*model_options.ANALYSIS, "model", *model_options.MODEL_SETTINGS)
        model_options.refuse(given, (*chosen, "scheduler", "max_terms"), "--tune")
    if output == "-":
        raise click.UsageError("-o needs the name of a file, as the scores are printed.")
    check_writable(output)
    corpus = options.corpus_of(given, data, given["label"])
    # These checks come before the slow import of scikit-learn, so that they answer at once.
    require_labels(corpus)
    if given["model"] == "knn":
        neighbors = min(given["neighbors"] or 5, sys.maxsize)
        if 0 < (rows := sum(1 for _ in islice(corpus, neighbors))) < neighbors:
            raise ValueError(f"knn has more --neighbors than the data's {counted(rows, 'record')}.")

    from fastbow.corpus.jobs import training
    from fastbow.corpus.jobs.holdout import split
    from fastbow.corpus.jobs.job import Job

    decisions = {name: given[name] for name in ("threshold", "min_confidence")}
    with options.client_of(given["scheduler"]) as client:
        job, cap = Job(corpus, None, client, shows_progress()), _cap(given)
        rest, held_out = split(job, holdout) if holdout else (job, None)
        if given["tune"]:
            trial = fastbow.tune(*training.in_memory(rest)).set_params(**decisions)
            model = trial if held_out is None else training.trained(job, trial, cap)
            model.tuning_ = trial.tuning_
            best = "\n".join(repr(trial.tuning_).splitlines()[:8])
            click.echo(f"{best}\n(inspect shows them all)\n")
            summary, report = _saved(model, output), held_out and _scores(held_out, lambda: trial)
        else:
            vectorizer = model_options.vectorizer_of(given, classifies=True)
            classifier = model_options.classifier_of(given)
            blank = fastbow.TextClassifier(vectorizer, classifier, **decisions)
            # The final model is saved first, so that it is never in memory beside the trial one.
            summary = _saved(training.trained(job, blank, cap), output)
            report = held_out and _scores(held_out, lambda: training.trained(rest, blank, cap))
    if report is not None:
        click.echo(f"Scores on held-out records:\n\n{report!r}\n")
    click.echo(summary)


def _saved(model: Any, output: str) -> str:
    fastbow.save(model, output)
    classes = counted(len(model.classes_), "class")
    terms = counted(model.classifier_.n_features_in_, "term")
    return f"Saved a model of {classes} and {terms}, trained on all the records."


def _scores(held_out: Any, trial: Any) -> Any:
    """Score a trial model. It has fewer records, so it may fail where the final one did not."""
    from dataclasses import replace

    from fastbow.corpus.jobs.streamed_evaluation import evaluated

    try:
        report = evaluated(held_out, trial())
    except ValueError as error:
        tell(f"Warning: there are no scores. Without the held-out records: {error}")
        return None
    if report is None:
        tell("Warning: there are no scores, as each class has too few records to hold one out.")
    return report and replace(report, mistakes=[])


def _cap(given: Options) -> int:
    from fastbow.corpus.jobs.terms import MOST_TERMS

    return given["max_terms"] or MOST_TERMS


@main.command()
@options.data
@click.option("-o", "--output", metavar="DIR", required=True, help="The folder to write.")
@click.option("--vectorizer", metavar="FILE", help="Apply this saved vectorizer, or this model's.")
@options.id_column
@options.label
@options.reading
@options.analysis
@options.max_terms
@options.scheduler
def vectorize(data: tuple[str, ...], output: str, **given: Any) -> None:
    """Write a sparse matrix in shards, with its vectorizer.

    By default it is tf-idf of words. Run again after a failure, it keeps the finished shards.

    \b
    Example:
      fastbow vectorize 'pages/*.jsonl.gz' --min-df 5 -o vectors
    """
    corpus = options.corpus_of(given, data, given["label"])
    if (path := given["vectorizer"]) is None:
        vectorizer = model_options.vectorizer_of(given)
    else:
        model_options.refuse(given, model_options.ANALYSIS, "--vectorizer")
        vectorizer = model_options.text_model(path)
        vectorizer = getattr(vectorizer, "vectorizer_", vectorizer)
    cap, progress = _cap(given), shows_progress()
    with options.client_of(given["scheduler"]) as client:
        shards = fastbow.corpus.vectorize(
            corpus, output, vectorizer, client=client, max_terms=cap, progress=progress
        )
    rows, columns = counted(shards.shape[0], "row"), counted(shards.shape[1], "column")
    click.echo(f"Wrote {rows} of {columns} in {counted(len(shards), 'shard')}.")
