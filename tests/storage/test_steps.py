"""scikit-learn's other steps, and files that are already open."""

import gzip
import io
import tempfile

import fastbow
import numpy as np
import pandas as pd
import pytest
from fastbow import LinearSVC, LogisticRegression, TextClassifier, TfidfVectorizer
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectKBest, SelectPercentile, chi2
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.storage.models import LABELS, QUERIES, TEXTS

METHODS = [
    "sigmoid",
    "isotonic",
    *["temperature"] * ("temperature" in CalibratedClassifierCV.__doc__),
]


def reloaded(model):
    fastbow.save(model, file := io.BytesIO())
    return fastbow.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cv", [2, StratifiedKFold(2, shuffle=True, random_state=0)])
def test_calibrated_classifiers(method, cv):
    frozen = FrozenEstimator(TextClassifier(None, LinearSVC()).fit(TEXTS, LABELS))
    for model in (
        TextClassifier(None, CalibratedClassifierCV(LinearSVC(), method=method, cv=cv)),
        CalibratedClassifierCV(make_pipeline(TfidfVectorizer(), LinearSVC()), method=method, cv=cv),
        CalibratedClassifierCV(frozen, method=method, cv=cv),
    ):
        expected = model.fit(TEXTS, LABELS).predict_proba(QUERIES)
        assert np.array_equal(reloaded(model).predict_proba(QUERIES), expected)


@pytest.mark.parametrize(
    "selector", [SelectKBest(chi2, k=5), SelectKBest(k=5), SelectPercentile(chi2)]
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_selectors(selector):
    model = make_pipeline(TfidfVectorizer(), selector, LogisticRegression()).fit(TEXTS, LABELS)
    assert np.array_equal(reloaded(model).predict_proba(QUERIES), model.predict_proba(QUERIES))
    assert reloaded(model)[1].score_func is selector.score_func


def test_no_other_function_is_stored():
    def chi2(rows, labels):
        return np.ones(rows.shape[1])

    with pytest.raises(ValueError, match="score_func is a Python callable"):
        reloaded(SelectKBest(chi2, k=1).fit([[1, 2]], [0]))


@pytest.mark.parametrize("remainder", ["drop", "passthrough", StandardScaler()])
@pytest.mark.filterwarnings("ignore:(?s).*remainder")
def test_column_transformers(remainder):
    texts = list(map(ascii, TEXTS))
    table = pd.DataFrame(
        {"title": texts, "body": texts[::-1], "kind": LABELS[::-1], "n": range(12)}
    )
    steps = [
        ("title", TfidfVectorizer(), "title"),
        ("body", make_pipeline(fastbow.CountVectorizer(), SelectKBest(chi2, k=3)), "body"),
        ("kind", OneHotEncoder(handle_unknown="ignore", max_categories=2), ["kind"]),
    ]
    model = make_pipeline(ColumnTransformer(steps, remainder=remainder), LogisticRegression())
    loaded, shuffled = reloaded(model.fit(table, LABELS)), table.iloc[::-1, ::-1]
    assert np.array_equal(loaded.predict_proba(shuffled), model.predict_proba(shuffled))
    assert list(loaded[0].get_feature_names_out()) == list(model[0].get_feature_names_out())


class Trickle(io.RawIOBase):
    """Takes a few bytes at a time, as an unbuffered pipe may."""

    data = b""

    def write(self, data):
        self.data += bytes(data[:1000])
        return len(data[:1000])


def test_open_files(tmp_path):
    model = TextClassifier().fit(TEXTS, LABELS)
    fastbow.save(model, path := tmp_path / "model")
    fastbow.save(model, slow := Trickle())
    assert slow.data == path.read_bytes()
    with tempfile.TemporaryFile() as file:
        file.write(b"before")
        fastbow.save(model, file)
        file.seek(6)
        assert fastbow.load(file).predict(TEXTS).tolist() == LABELS
    with gzip.open(path, "wb") as file:
        fastbow.save(model, file)
    with gzip.open(path) as file:
        assert fastbow.load(file).predict(TEXTS).tolist() == LABELS
    with pytest.raises(ValueError, match="The file is damaged"):
        fastbow.load(io.BytesIO(slow.data[:-1]))
    for call in (fastbow.load, lambda file: fastbow.save(model, file)):
        with pytest.raises(TypeError, match="is binary"):
            call(io.StringIO())
