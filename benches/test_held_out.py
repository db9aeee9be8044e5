"""What `train` claims of a sample with skewed classes, against the untouched rest of its corpus."""

import json
from collections import Counter

import fastbow
import numpy as np
import pytest
from fastbow.jobs.job import Job
from fastbow.jobs.training import train_by_plan
from fastbow.training.path import Plan

from benches.case import load

SEEDS = 60
MOST_NEW_TEXTS = 4000
#: Each corpus, the size of its samples, and the goal for their accuracy.
CASES = [
    ("banking77", 500, 0.85),
    ("banking77", 1500, 0.9),
    ("ag_news_7600", 500, 0.9),
    ("ag_news_7600", 2000, 0.95),
    ("20newsgroups", 1500, 0.95),
    ("sms_spam", 1500, 0.98),
    ("tweets_emoji", 5000, 0.5),
]


def skewed_source(labels, random):
    """Rows in a random order, of which the k-th class has a share that falls as 1 / k."""
    sizes = Counter(labels)
    ranks = dict(zip(random.permutation(sorted(sizes)), range(1, len(sizes) + 1), strict=True))
    kept = np.array(
        [min(1, 4 / ranks[label]) if len(sizes) > 4 else 1 / ranks[label] for label in labels]
    )
    return random.permutation(np.flatnonzero(random.random(len(labels)) < kept))


def trained(path, **options):
    plan = Plan(fastbow.TextClassifier(), 0.2, drops_single_terms=True, reports=True, **options)
    return train_by_plan(Job(fastbow.corpus.read(path), None, None, False), plan, 10**8, None)


@pytest.mark.parametrize(("name", "size", "goal"), CASES)
def test_claims(name, size, goal, note, tmp_path):
    corpus, path = load(name), tmp_path / "sample.jsonl"
    texts, labels = np.array(corpus.texts(), object), np.array(corpus.labels())
    errors, inside, answered = [], [], []
    for seed in range(SEEDS):
        sample, new = np.split(skewed_source(labels, np.random.default_rng(seed)), [size])
        new = new[:MOST_NEW_TEXTS]
        path.write_text(
            "".join(json.dumps({"text": texts[at], "label": labels[at]}) + "\n" for at in sample)
        )
        outcome = trained(path)
        accuracy, (low, high) = (
            outcome.model.score(texts[new], labels[new]),
            outcome.findings.interval,
        )
        errors.append(outcome.findings.report.accuracy - accuracy)
        inside.append(low <= accuracy <= high)
        try:
            model = trained(path, accuracy=goal).model
        except ValueError:
            continue
        report = fastbow.metrics.evaluate(labels[new], model.predict(texts[new]))
        answered.append((report.answered_accuracy >= goal, report.coverage))
    met, coverage = np.mean(answered or [(np.nan, np.nan)], axis=0)
    note(
        f"{name}, {size} texts: claimed less real {np.mean(errors):+.3f}, in the interval "
        f"{np.mean(inside):.0%}; a goal of {goal} is in reach {len(answered)} times of {SEEDS}, "
        f"and met in {met:.0%}, with {coverage:.0%} answered"
    )
    # The trial has a fifth fewer texts, so it may claim too little, but never much more.
    assert np.mean(errors) < 0.015
