"""`TextModel.load` answers as the classifier that was saved, without the large libraries."""

import json
import subprocess
import sys
from functools import cache

import fastbow
import numpy as np
import pandas as pd
import pytest
from fastbow import CountVectorizer, LinearSVC, TextClassifier, TextModel, TfidfVectorizer
from sklearn.pipeline import make_pipeline

from tests.released import test_stored
from tests.storage.models import QUERIES, SERVED, fitted

RANDOM = np.random.default_rng(0)
CLASSES = [f"class {at % 4}" for at in range(400)]
TEXTS = [" ".join(f"w{n}" for n in RANDOM.integers(0, 200, 30) + at % 4 * 30) for at in range(400)]
LISTS = [[label, "even"][: 2 - at % 2] for at, label in enumerate(CLASSES)]
ASKED = [*QUERIES, *TEXTS[:5]]
MANY = [f"{text} u{at}" for at, text in enumerate(TEXTS)], range(400)
KINDS = {
    "tuned": lambda: fastbow.tune(TEXTS, CLASSES),
    "tuned, two classes": lambda: fastbow.tune(TEXTS, np.arange(400) % 2),
    "tuned, multilabel": lambda: fastbow.tune(TEXTS, LISTS),
    "multilabel": lambda: TextClassifier().fit(TEXTS, LISTS),
    "multilabel matrix": lambda: TextClassifier(None, fastbow.LogisticRegression()).fit(
        TEXTS, RANDOM.integers(0, 2, (400, 3))
    ),
    "many classes": lambda: TextClassifier().fit(*MANY),
    "many classes, complement": lambda: TextClassifier(None, fastbow.ComplementNB(norm=True)).fit(
        *MANY
    ),
    "pruned": lambda: fastbow.prune(TextClassifier().fit(TEXTS, CLASSES), 0.02, TEXTS, CLASSES),
    "goal": lambda: (
        TextClassifier(None, LinearSVC())
        .fit(TEXTS[:200], CLASSES[:200])
        .calibrate(TEXTS[200:], CLASSES[200:], accuracy=0.9)
    ),
    "characters": lambda: TextClassifier(TfidfVectorizer(analyzer="char_wb")).fit(TEXTS, CLASSES),
}


@cache
def trained(kind):
    return KINDS[kind]() if kind in KINDS else fitted(kind)


def served(model, folder):
    fastbow.save(model, folder / "model")
    return TextModel.load(folder / "model")


def listed(labels):
    return labels if isinstance(labels, list) else labels.tolist()


def assert_same_answers(ours, theirs):
    assert listed(ours.predict(ASKED)) == listed(theirs.predict(ASKED))
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    assert hasattr(ours, "predict_proba") == hasattr(theirs, "predict_proba")
    if hasattr(theirs, "predict_proba"):
        np.testing.assert_allclose(ours.predict_proba(ASKED), theirs.predict_proba(ASKED), 0, 1e-12)
    assert [repr(ours.explain(text)) for text in ASKED] == [repr(theirs.explain(t)) for t in ASKED]


@pytest.mark.parametrize("kind", [*SERVED, *KINDS])
def test_it_answers_as_the_classifier_does(kind, tmp_path):
    assert_same_answers(served(trained(kind), tmp_path), trained(kind))


@pytest.mark.slow
def test_no_large_library_is_imported(tmp_path):
    kinds = [*SERVED, *KINDS]
    for at, kind in enumerate(kinds):
        fastbow.save(trained(kind), tmp_path / str(at))
    script = f"""
import json, sys, fastbow
for at in range({len(kinds)}):
    model = fastbow.TextModel.load(f"{{sys.argv[1]}}/{{at}}")
    model.predict({ASKED} * 500), repr(model.explain({ASKED[-1]!r})), repr(model)
    getattr(model, "predict_proba", len)({ASKED})
print(json.dumps(list(sys.modules)))"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path])
    assert {"sklearn", "scipy", "pyarrow", "pandas"}.isdisjoint(json.loads(printed))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("archive", test_stored.ARCHIVES)
def test_stored_files_are_served_or_say_why_not(archive, tmp_path):
    opened, refusals = 0, []
    for name in test_stored.files(archive):
        if name.endswith(".fastbow"):
            path = test_stored.unpack(archive, name, tmp_path)
            try:
                model = TextModel.load(path)
            except ValueError as error:
                refusals.append(str(error))
            else:
                assert_same_answers(model, fastbow.load(path))
                opened += 1
    assert [refusal for refusal in refusals if "needs scikit-learn" not in refusal] == []
    assert opened or archive.startswith("release-1")


def test_documents_are_read_as_the_vectorizer_would(tmp_path):
    vectorizer = CountVectorizer(missing="empty", encoding="latin-1")
    model = TextClassifier(vectorizer).fit(["café noir", "green tea", "tea"], [1, 2, 2])
    assert served(model, tmp_path).predict(["café".encode("latin-1"), None]).tolist() == [1, 2]
    with pytest.raises(ValueError, match=r'row 1 is missing; train with .*missing="empty"'):
        served(trained("default"), tmp_path).predict(["tea", None])
    with pytest.raises(ValueError, match="string object received"):
        served(trained("default"), tmp_path).predict("tea")


def test_a_table_stands_in_for_texts(tmp_path):
    table = pd.DataFrame({"subject": ["late", "bill"], "body": ["my parcel", "too high"]})
    model = served(TextClassifier(text_columns=["subject", "body"]).fit(table, [1, 2]), tmp_path)
    assert model.predict(table[::-1]).tolist() == [2, 1]
    assert model.explain({"subject": "bill", "body": None}).label == 2


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("sgd", "probabilities of its own"),
        ("theirs", "not one of fastbow's"),
        ("neighbours", "not linear"),
    ],
)
def test_a_model_that_needs_scikit_learn_says_so(name, reason, tmp_path):
    with pytest.raises(ValueError, match=f"needs scikit-learn.*{reason}"):
        served(fitted(name), tmp_path)


def test_the_advice_for_a_pipeline_works(tmp_path):
    pipeline = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(TEXTS, CLASSES)
    with pytest.raises(ValueError, match="from_pipeline"):
        served(pipeline, tmp_path)
    model = served(TextClassifier.from_pipeline(pipeline), tmp_path)
    assert model.predict(TEXTS).tolist() == pipeline.predict(TEXTS).tolist()
