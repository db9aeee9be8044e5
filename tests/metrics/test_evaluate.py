import json
import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from fastbow import metrics, reference, tune
from fastbow.metrics import evaluate
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as theirs

from tests.strategies import seeds
from tests.support import assert_close

matplotlib.use("Agg")

MATRIX = [[14, 1, 0], [2, 12, 6], [4, 3, 8]]
TRUTH, PREDICTION = np.repeat(np.indices((3, 3)).reshape(2, -1), np.ravel(MATRIX), axis=1).tolist()
ONE_VS_REST = [[[29, 6], [1, 14]], [[26, 4], [8, 12]], [[29, 6], [7, 8]]]


def test_the_textbook_example():
    report = evaluate(TRUTH, PREDICTION)
    assert report.confusion_matrix.tolist() == MATRIX
    assert report.one_vs_rest.tolist() == ONE_VS_REST
    assert [round(row["f1"], 4) for row in report.per_class.values()] == [0.8, 0.6667, 0.5517]
    assert (report.accuracy, report.micro["f1"], round(report.macro["f1"], 4)) == (
        0.68,
        0.68,
        0.6728,
    )
    assert report.most_confused(2) == [(1, 2, 6), (2, 0, 4)]
    for library in (metrics, reference.metrics):
        assert np.asarray(library.confusion_matrix(TRUTH, PREDICTION)).tolist() == MATRIX
        assert (
            np.asarray(library.multilabel_confusion_matrix(TRUTH, PREDICTION)).tolist()
            == ONE_VS_REST
        )
        assert library.accuracy_score(TRUTH, PREDICTION) == 0.68
        scores = library.precision_recall_fscore_support
        assert list(scores(TRUTH, PREDICTION)[3]) == [15, 20, 15]
        assert round(scores(TRUTH, PREDICTION, average="macro")[2], 4) == 0.6728
        with pytest.raises(ValueError, match="average"):
            scores(TRUTH, PREDICTION, average="mean")
        with pytest.raises(ValueError, match="y_true"):
            library.precision_recall_curve([1, 2], [0.1, 0.9])


def test_the_baseline_stands_beside_accuracy():
    truth = ["positive"] * 200 + ["negative"] * 10_000
    report = evaluate(truth, ["negative"] * 10_200)
    assert report.baseline == report.accuracy == reference.metrics.majority_baseline(truth)
    assert report.per_class["positive"]["recall"] == 0
    assert "Accuracy 0.9804 on 10,200 texts (majority baseline 0.9804)" in str(report)


@pytest.mark.slow
@given(seeds, st.integers(1, 39))
def test_merged_reports_equal_one_and_agree_with_the_oracles(seed, cut):
    random, classes = np.random.default_rng(seed), np.array(list("abcd"))
    truth, scores, texts = (
        random.choice(classes, 40),
        random.random((40, 4)),
        list(map(str, range(40))),
    )
    prediction = classes[scores.argmax(axis=1)]

    def report(rows):
        return evaluate(
            truth[rows], prediction[rows], texts[rows], scores[rows], classes=classes, n_mistakes=5
        )

    whole, parts = (
        report(slice(None)),
        [report(slice(cut)), pickle.loads(pickle.dumps(report(slice(cut, None))))],
    )
    assert json.dumps(sum(parts).to_dict()) == json.dumps(whole.to_dict())
    for average in ("micro", "macro"):
        ours = list(getattr(whole, average).values())
        assert_close(
            ours,
            theirs.precision_recall_fscore_support(
                truth, prediction, average=average, zero_division=0
            )[:3],
        )
        assert_close(
            ours,
            reference.metrics.precision_recall_fscore_support(truth, prediction, average=average)[
                :3
            ],
        )
    worst = np.argsort(-scores.max(axis=1) * (truth != prediction))[:5]
    assert [(m.row, m.text) for m in whole.mistakes] == [(row, str(row)) for row in worst]


@pytest.mark.slow
@given(seeds)
def test_multilabel(seed):
    truth, prediction = np.random.default_rng(seed).integers(2, size=(2, 30, 3))
    report = evaluate(truth, prediction, scores=prediction)
    assert report.accuracy == theirs.accuracy_score(truth, prediction)
    assert np.array_equal(report.one_vs_rest, theirs.multilabel_confusion_matrix(truth, prediction))
    named = evaluate(
        *([set(np.array(list("xyz"))[row == 1]) for row in side] for side in (truth, prediction))
    )
    assert named.macro == report.macro
    assert json.loads(json.dumps(named.to_dict()))["confusion_matrix"] is None
    assert "(macro)" in str(report)


def test_abstentions_count_as_wrong():
    report = evaluate(pd.Series(["a", "b", "b"]), ["a", None, "b"], scores=[1, 0.4, 1])
    assert (report.abstained, report.accuracy, report.mistakes) == (1, 2 / 3, [])
    assert report.per_class["b"] == {"precision": 1, "recall": 0.5, "f1": 2 / 3, "support": 2}


def test_users_text_stays_text_when_shown():
    report = evaluate(["<b>", "ok"], ["ok", "ok"], ["<script>\x1b[2J\n", ""], [1, 1])
    assert r"<script>\x1b[2J\n" in str(report)
    assert not any(tag in report._repr_html_() for tag in ("<script", "<b>"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], []), "empty"),
        ((["a", None], ["a", "a"]), "true label in row 1 is missing"),
        ((["a"], ["a", "b"]), "y_true has 1 rows, but y_pred has 2"),
        (([0, 1], [0.2, 0.9]), "not a class label"),
        (([0, 1], [0, 1], np.eye(2)), "pass them as scores"),
        (([[0, 0, 1]], [[0, 1]]), "has 2 columns, but there are 3"),
        ((["1"], [1]), "mix strings and numbers"),
        (([["a"]], ["a"]), "both be multilabel"),
        ((["a"], ["a"], None, [[0.9, 0.1]]), "classes=model.classes_"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        evaluate(*arguments)


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 77])
def test_plots(count):
    random = np.random.default_rng(0)
    classes = np.array([f"_${number}^$" for number in range(count)])
    truth, scores = np.tile(classes, 5), random.random((5 * count, count))
    report = evaluate(truth, classes[scores.argmax(axis=1)], scores=scores, classes=classes)
    matrix, curves = report.plot_confusion_matrix(), report.plot_precision_recall()
    assert_close(matrix.images[0].get_array().data, report.confusion_matrix / 5)
    assert (len(curves.lines), len(curves.get_legend().texts)) == (count, min(count, 8))
    for axes in (matrix, curves):
        axes.figure.canvas.draw()
    with pytest.raises(ValueError, match="score for each class"):
        evaluate(truth, truth).plot_precision_recall()


def test_the_validation_curve():
    trials = tune(["aa", "bb"] * 3, [0, 1] * 3).tuning_
    assert {"0.003", "0.1"} <= {
        label.get_text() for label in trials.plot("alpha").get_xticklabels()
    }
    with pytest.raises(ValueError, match="gamma"):
        trials.plot("gamma")


def test_classes_settle_what_lists_of_zeros_and_ones_are():
    assert evaluate([[0, 1]], [[0, 1]], classes=[0, 1, 2]).per_class[0]["support"] == 1
    assert evaluate(np.array([[0, 1, 1]]), [[1, 2]], classes=[0, 1, 2]).accuracy == 1
    with pytest.raises(ValueError, match="not among classes"):
        evaluate(["a"], ["b"], scores=[[0.1, 0.9]], classes=[0, 1])
    with pytest.raises(ValueError, match="takes abstentions"):
        metrics.accuracy_score(["a", "b"], ["a", None])


def test_tables_are_matched_by_their_column_names():
    truth = pd.DataFrame({"red": [1, 1, 0, 1], "fox": [1, 0, 1, 0]})
    turned, lists = truth[["fox", "red"]], [["red", "fox"], ["red"], ["fox"], ["red"]]
    for prediction in (turned, lists, truth.to_numpy(), pd.DataFrame(truth.to_numpy())):
        report = evaluate(truth, prediction)
        assert (report.accuracy, report.per_class["red"]["support"]) == (1, 3)
    assert evaluate(truth, turned.to_numpy(), classes=["fox", "red"]).accuracy == 1
    for prediction in (turned, truth.to_numpy()):
        report = evaluate(truth, prediction, classes=[0, 1])
        assert (report.accuracy, report.labels) == (1, [0, 1])
    with pytest.raises(ValueError, match="has the columns"):
        evaluate(truth, truth.rename(columns={"red": "grey"}))


def test_a_table_of_scores_is_matched_by_its_column_names():
    scores = pd.DataFrame({"spam": [0.9, 0.8], "ham": [0.1, 0.2]})
    report = evaluate(["ham", "spam"], ["spam", "spam"], scores=scores)
    assert report.mistakes[0].confidence == 0.9


def test_a_pickled_report_names_no_inner_module():
    report = evaluate(TRUTH, PREDICTION)
    scores, stored = report.per_class, pickle.dumps(report)
    assert b"tally" not in stored
    assert pickle.loads(stored).per_class == scores


def test_coverage_and_calibration_of_a_worked_example():
    truth, scores = list("aabb"), [[0.95, 0.05], [0.25, 0.75], [0.45, 0.55], [0.22, 0.78]]
    report = metrics.evaluate(truth, ["a", "b", None, "b"], scores=scores)
    assert (report.coverage, report.answered_accuracy) == (0.75, 2 / 3)
    assert report.calibration_error == pytest.approx((0.05 + 0.53 + 0.45) / 4)
    assert (report + report).calibration_error == pytest.approx(report.calibration_error)
    assert "Coverage 0.7500, with accuracy 0.6667" in repr(report)
    silent = metrics.evaluate(truth, [None] * 4, scores=np.log(scores))
    assert (silent.coverage, silent.answered_accuracy, silent.calibration_error) == (0, None, None)
