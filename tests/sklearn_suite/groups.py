"""Which of scikit-learn's tests run, what is replaced in them, and what is left out."""

from typing import NamedTuple


class Group(NamedTuple):
    # The module that the tests take the names from, and the one that has fastbow's.
    theirs: str
    ours: str
    names: list[str]
    # Every test of these modules runs.
    modules: tuple[str, ...] = ()
    # These modules are mostly about other things, so only tests that mention a name run.
    searched_modules: tuple[str, ...] = ()


GROUPS = {
    "text": Group(
        "sklearn.feature_extraction.text",
        "fastbow",
        ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer", "TfidfTransformer"],
        modules=("sklearn.feature_extraction.tests.test_text",),
    ),
    "naive_bayes": Group(
        "sklearn.naive_bayes",
        "fastbow",
        ["MultinomialNB", "ComplementNB", "BernoulliNB"],
        modules=("sklearn.tests.test_naive_bayes",),
    ),
    "logistic": Group(
        "sklearn.linear_model",
        "fastbow",
        ["LogisticRegression"],
        modules=("sklearn.linear_model.tests.test_logistic",),
    ),
    "svm": Group(
        "sklearn.svm",
        "fastbow",
        ["LinearSVC"],
        searched_modules=("sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"),
    ),
    "metrics": Group(
        "sklearn.metrics",
        "fastbow.metrics",
        [
            *("accuracy_score", "precision_score", "recall_score", "f1_score", "fbeta_score"),
            *("precision_recall_fscore_support", "precision_recall_curve"),
            *("confusion_matrix", "multilabel_confusion_matrix", "classification_report"),
        ],
        modules=("sklearn.metrics.tests.test_classification", "sklearn.metrics.tests.test_common"),
        searched_modules=("sklearn.metrics.tests.test_ranking",),
    ),
    "neighbors": Group(
        "sklearn.neighbors",
        "fastbow",
        ["KNeighborsClassifier"],
        searched_modules=("sklearn.neighbors.tests.test_neighbors",),
    ),
    "pairwise": Group(
        "sklearn.metrics.pairwise",
        "fastbow",
        ["cosine_similarity", "cosine_distances", "euclidean_distances", "linear_kernel"],
        searched_modules=("sklearn.metrics.tests.test_pairwise",),
    ),
}
ACCELERATED_GROUPS = {name: group for name, group in GROUPS.items() if name != "metrics"} | {
    "neighbors": GROUPS["neighbors"]._replace(names=["KNeighborsClassifier", "NearestNeighbors"]),
    "trees": Group(
        "sklearn.tree",
        "fastbow",
        ["DecisionTreeClassifier"],
        searched_modules=("sklearn.tree.tests.test_tree",),
    ),
    "forests": Group(
        "sklearn.ensemble",
        "fastbow",
        ["RandomForestClassifier", "ExtraTreesClassifier"],
        searched_modules=("sklearn.ensemble.tests.test_forest",),
    ),
    "svd": Group(
        "sklearn.decomposition",
        "fastbow",
        ["TruncatedSVD"],
        modules=("sklearn.decomposition.tests.test_truncated_svd",),
    ),
    "kernel_svm": GROUPS["svm"]._replace(names=["SVC"]),
    "lda": Group(
        "sklearn.decomposition",
        "fastbow",
        ["LatentDirichletAllocation"],
        modules=("sklearn.decomposition.tests.test_online_lda",),
    ),
    "kmeans": Group(
        "sklearn.cluster", "fastbow", ["KMeans"], modules=("sklearn.cluster.tests.test_k_means",)
    ),
    "nmf": Group(
        "sklearn.decomposition",
        "fastbow",
        ["NMF"],
        modules=("sklearn.decomposition.tests.test_nmf",),
    ),
    "calibration": Group(
        "sklearn.calibration",
        "fastbow",
        ["CalibratedClassifierCV"],
        searched_modules=("sklearn.tests.test_calibration",),
    ),
    # ComplementNB's tests run too, but none of them has sparse input.
    "naive_bayes": GROUPS["naive_bayes"]._replace(names=["MultinomialNB", "BernoulliNB"]),
}

# The reason for each test that is left out. A key is a test's name, or a pattern for its cases.
EXCLUDED = {}
