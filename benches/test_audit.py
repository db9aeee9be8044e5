"""Finding labels that were changed at random, beside cleanlab."""

import statistics
import time

import numpy as np
import pytest
from fastbow import corpus
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from benches.case import load

SEEDS = range(100, 105)
RATES = (0, 0.02, 0.05, 0.1, 0.2)


def with_noise(name, rate, seed, *, has_pattern=False):
    """The texts, their class numbers of which a share is changed, and the rows of that share."""
    classes, labels = np.unique(load(name).labels(), return_inverse=True)
    random = np.random.default_rng(seed)
    rows = random.permutation(len(labels))[: round(rate * len(labels))]
    labels[rows] += 1 if has_pattern else random.integers(1, len(classes), len(rows))
    return load(name).texts(), labels % len(classes), rows


def by_fastbow(texts, labels, top):
    return corpus.audit(texts, labels=labels, top=top).suspects["record"].to_numpy() - 1


def by_cleanlab(texts, labels, top):
    """The ranking is cleanlab's default, which does far better here than its margin."""
    from cleanlab.rank import get_label_quality_scores

    rows, model = TfidfVectorizer().fit_transform(texts), LogisticRegression(max_iter=1000)
    chances = cross_val_predict(model, rows, labels, cv=5, method="predict_proba")
    return np.argsort(get_label_quality_scores(labels, chances))[:top]


@pytest.mark.parametrize(("name", "least"), [("banking77", 0.91), ("ag_news_7600", 0.7)])
def test_suspects_beside_cleanlab(name, least, note, quick):
    pytest.importorskip("cleanlab")
    shares, times = {by_fastbow: [], by_cleanlab: []}, {by_fastbow: [], by_cleanlab: []}
    for seed in SEEDS[: 3 if quick else None]:
        texts, labels, changed = with_noise(name, 0.05, seed)
        for find in shares:
            start, found = time.perf_counter(), find(texts, labels, len(changed))
            times[find].append(time.perf_counter() - start)
            shares[find].append(np.isin(found, changed).mean())
    ours, theirs = map(statistics.mean, shares.values())
    seconds, their_seconds = map(statistics.median, times.values())
    note(
        f"audit of {name}: {ours:.3f} of the top suspects were changed, in {seconds:.2f} s; "
        f"cleanlab has {theirs:.3f}, and takes {their_seconds / seconds:.1f} times as long"
    )
    assert ours >= max(least, theirs)


@pytest.mark.parametrize("name", ["banking77", "ag_news_7600", "sms_spam", "20newsgroups"])
def test_the_estimate_of_wrong_labels(name, note):
    estimates = []
    for rate, has_pattern in [*((rate, False) for rate in RATES), (0.1, True)]:
        texts, labels, _ = with_noise(name, rate, SEEDS[0], has_pattern=has_pattern)
        found = corpus.audit(texts, labels=labels)
        estimates.append(found.wrong / found.checked)
    shown = ", ".join(f"{share:.1%}" for share in estimates)
    note(f"wrong labels in {name}, at rates of {RATES} and 0.1 with a pattern: {shown}")
    assert estimates == pytest.approx([*RATES, 0.1], abs=0.03)
