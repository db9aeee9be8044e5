"""The verbs that learn from data: train and vectorize."""

from typing import Any

import click

import fastbow
from fastbow.atomic import check_writable
from fastbow.cli import estimators, options
from fastbow.cli.cluster import client_of
from fastbow.cli.models import text_model
from fastbow.cli.options import Options
from fastbow.cli.terminal import counted, shows_progress, tell

_ABOVE_ZERO = click.FloatRange(0, min_open=True)


@click.command()
@options.data
@click.option("-o", "--output", metavar="MODEL", required=True, help="The model file to write.")
@options.label
@options.reading
@click.option("--tune", is_flag=True, help="Try many analyses and models, and keep the best.")
@click.option(
    "--holdout",
    metavar="SHARE",
    type=click.FloatRange(0, 0.5),
    default=0.2,
    help="The share of each class to score on. By default 0.2; 0 skips that trial.",
)
@options.analysis
@click.option("--model", type=click.Choice(list(estimators.MODELS)), help="By default, nb.")
@click.option("--alpha", metavar="X", type=_ABOVE_ZERO, help="Naive Bayes's smoothing.")
@click.option("-C", "C", metavar="X", type=_ABOVE_ZERO, help="How closely a linear model fits.")
@click.option("--neighbors", metavar="K", type=options.POSITIVE, help="For knn. By default, 5.")
@click.option(
    "--threshold",
    metavar="X",
    type=options.SHARE,
    help="The score from which the second of two classes, or each of several labels, is given.",
)
@click.option("--min-confidence", metavar="X", type=options.SHARE, help="Below it, give no label.")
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
    if given["tune"]:
        names = (
            *estimators.ANALYSIS,
            "model",
            *estimators.MODEL_SETTINGS,
            "scheduler",
            "max_terms",
        )
        estimators.refuse(given, names, "--tune")
    if output == "-":
        raise click.UsageError("-o needs the name of a file, as the scores are printed.")
    check_writable(output)
    corpus = options.corpus_of(given, data, given["label"])

    from fastbow.corpus.reading import require_labels

    # Before scikit-learn is imported, so that a wrong column is told at once.
    require_labels(corpus)

    from fastbow.corpus.jobs import training
    from fastbow.corpus.jobs.holdout import split
    from fastbow.corpus.jobs.job import Job
    from fastbow.corpus.writing import check_output

    check_output(output, corpus)
    decisions = {name: given[name] for name in ("threshold", "min_confidence")}
    with client_of(given["scheduler"]) as client:
        job, cap = Job(corpus, None, client, shows_progress()), _cap(given)
        rest, held_out = split(job, holdout) if holdout else (job, None)
        if given["tune"]:
            trial = fastbow.tune(*training.in_memory(rest)).set_params(**decisions)
            model = trial if held_out is None else training.trained(job, trial, cap)
            model.tuning_ = trial.tuning_
            best = "\n".join(repr(trial.tuning_).splitlines()[:8])
            click.echo(f"{best}\n(inspect shows them all)\n")
            summary, report = _saved(model, output), _scores(held_out, lambda: trial)
        else:
            vectorizer = estimators.vectorizer_of(given, classifies=True)
            blank = fastbow.TextClassifier(vectorizer, estimators.classifier_of(given), **decisions)
            # Saved first, it need not be in memory beside the trial's model.
            summary = _saved(training.trained(job, blank, cap), output)
            report = _scores(held_out, lambda: training.trained(rest, blank, cap))
    if report is not None:
        click.echo(f"Scores on held-out records:\n\n{report!r}\n")
    click.echo(summary)


def _saved(model: Any, output: str) -> str:
    fastbow.save(model, output)
    sizes = counted(len(model.classes_), "class"), counted(model.classifier_.n_features_in_, "term")
    return f"Saved a model of {sizes[0]} and {sizes[1]}, trained on all the records."


def _scores(held_out: Any, trial: Any) -> Any:
    """The report of a trial model, which may fail where the whole model did not."""
    from dataclasses import replace

    from fastbow.corpus.jobs.evaluating import evaluated

    if held_out is None:
        return None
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


@click.command()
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
        vectorizer = estimators.vectorizer_of(given)
    else:
        estimators.refuse(given, estimators.ANALYSIS, "--vectorizer")
        vectorizer = text_model(path)
        vectorizer = getattr(vectorizer, "vectorizer_", vectorizer)
    with client_of(given["scheduler"]) as client:
        shards = fastbow.corpus.vectorize(
            corpus,
            output,
            vectorizer,
            client=client,
            max_terms=_cap(given),
            progress=shows_progress(),
        )
    rows, columns = counted(shards.shape[0], "row"), counted(shards.shape[1], "column")
    click.echo(f"Wrote {rows} of {columns} in {counted(len(shards), 'shard')}.")


VERBS = (train, vectorize)
