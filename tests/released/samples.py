"""What a release is asked to store. Only `write` uses this; the tests go by what was stored."""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import fastbow
import numpy as np
import pandas as pd
from fastbow import (
    NBSVM,
    BernoulliNB,
    ComplementNB,
    CountVectorizer,
    HashingVectorizer,
    KNeighborsClassifier,
    LanguageModelClassifier,
    MultinomialNB,
    RuleClassifier,
    SimilarityIndex,
    TextClassifier,
    TextStats,
    TfidfTransformer,
    TfidfVectorizer,
    metrics,
)
from sklearn import linear_model, naive_bayes, preprocessing
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction import text
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.svm import LinearSVC

from tests.released import custom
from tests.released.answers import inputs_for
from tests.released.texts import (
    BATCHES,
    LABEL_SETS,
    LABELS,
    NUMBERS,
    QUERIES,
    TEXTS,
    TWO_LABELS,
    WEIGHTS,
)

BOTH, PICKLE, MODEL_FILE = ("fastbow", "pickle"), ("pickle",), ("fastbow",)
LOADED, GOES_ON = ("as loaded",), ("as loaded", "after more batches")


class Sample(NamedTuple):
    name: str
    make: Callable[[], Any]
    formats: tuple[str, ...] = BOTH
    stages: tuple[str, ...] = LOADED


def fit(model, labels=LABELS, **options):
    return clone(model).fit(inputs_for(model, TEXTS), labels, **options)


def fit_batches(model, batches, labels=LABELS, weights=None):
    model = clone(model)
    for batch in batches:
        options = {} if weights is None else {"sample_weight": weights[batch]}
        if is_classifier(model):
            options["classes"] = sorted(set(labels))
        model.partial_fit(inputs_for(model, TEXTS[batch]), labels[batch], **options)
    return model


def fitted(group, models, formats=BOTH, stages=LOADED, **options):
    for name, model in models.items():
        yield Sample(f"{group}-{name}", partial(fit, model, **options), formats, stages)


def hashing(**options):
    return HashingVectorizer(**{"n_features": 97, "alternate_sign": False} | options)


ANALYSES = {
    "default": {},
    "cased": {"lowercase": False},
    "ascii": {"strip_accents": "ascii"},
    "unaccented": {"strip_accents": "unicode"},
    "english-stop-words": {"stop_words": "english"},
    "own-stop-words": {"stop_words": ["the", "in"], "ngram_range": (1, 2)},
    "native-pattern": {"token_pattern": r"\w+|[^\w\s]"},
    "python-pattern": {"token_pattern": r"\w+(?:'\w+)?"},
    "spaced-tokens": {"token_pattern": r"[^,]+", "ngram_range": (1, 2)},
    "pairs-only": {"ngram_range": (2, 2)},
    "char": {"analyzer": "char", "ngram_range": (1, 2)},
    "char-wb": {"analyzer": "char_wb", "ngram_range": (2, 2)},
    "tokens": {"analyzer": "tokens", "ngram_range": (1, 2)},
    "unicode-tokenizer": {"tokenizer": "unicode", "token_pattern": None},
    "negation": {"negation": True},
    "negators": {"negation": ["never", "a"]},
    "negation-scopes": {"negation": {"negators": ["not"], "scope_ends": ["heron"]}},
    "stemmer": {"stemmer": "english"},
    "lemmatizer": {"lemmatizer": "en"},
    "lemma-mapping": {"lemmatizer": {"wolves": "wolf", "running": "run"}},
    "bytes": {"encoding": "cp1252", "decode_error": "replace"},
    "missing": {"missing": "empty", "n_jobs": 1},
    "binary": {"binary": True},
    "float32": {"dtype": np.float32},
}
CALLABLES = {
    "preprocessor": {"preprocessor": custom.shout},
    "tokenizer": {"tokenizer": str.split, "token_pattern": None},
    "strip-accents": {"strip_accents": custom.shout},
    "analyzer": {"analyzer": str.split},
}
PRUNINGS = {
    "min-df": {"min_df": 2},
    "min-share": {"min_df": 0.3},
    "max-df": {"max_df": 2},
    "max-share": {"max_df": 0.6},
    "max-features": {"max_features": 4},
    "pruned-pairs": {"min_df": 2, "max_df": 0.6, "ngram_range": (1, 2)},
}
WEIGHTINGS = {
    "l1": {"norm": "l1"},
    "no-norm": {"norm": None},
    "no-idf": {"use_idf": False},
    "unsmoothed": {"smooth_idf": False},
    "sublinear": {"sublinear_tf": True},
    **{f"tf-{name}": {"tf_scheme": name} for name in ("raw", "binary", "log", "log1p", "bm25")},
    **{f"idf-{name}": {"idf_scheme": name} for name in ("none", "textbook", "smooth", "bm25")},
    "log-base": {"tf_scheme": "log", "idf_scheme": "textbook", "log_base": 10},
    "bm25-constants": {"tf_scheme": "bm25", "idf_scheme": "bm25", "k1": 2.0, "b": 0.3},
}
VOCABULARIES = {
    "fixed-list": {"vocabulary": ["red", "kite", "grey", "moth", "trout"]},
    "fixed-pairs": {"vocabulary": {"red kite": 1, "the": 2, "grey fox": 0}, "ngram_range": (1, 2)},
}


def each(kind, options):
    return {name: kind(**settings) for name, settings in options.items()}


def with_edited_vocabulary(model):
    model = fit(model)
    vocabulary = getattr(model, "vectorizer_", model).vocabulary_
    vocabulary["zebra"] = vocabulary.pop("hawk")
    vocabulary["red"], vocabulary["fox"] = vocabulary["fox"], vocabulary["red"]
    return model


def with_assigned_vocabulary(model):
    model = clone(model)
    model.vocabulary_ = {"the": 2, "red": 0, "trout": 1}
    if isinstance(model, TfidfVectorizer):
        model.idf_ = np.array([1.5, 3.0, 0.25])
    return model


def with_edited_array(model, name):
    model = fit(model)
    getattr(model, name)[..., 1] *= 1.5
    return model


def with_assigned_idf():
    model = TfidfTransformer()
    model.idf_ = np.linspace(1, 2, 10)
    return model


def after_use(model):
    """Answering fills caches, which a subclass's state may then hold."""
    for method in ("predict", "transform"):
        if hasattr(model, method):
            getattr(model, method)(inputs_for(model, QUERIES))
    return model


def vectorizers():
    for group, kind in (("counts", CountVectorizer), ("tfidf", TfidfVectorizer)):
        yield from fitted(group, each(kind, ANALYSES | VOCABULARIES), stages=GOES_ON)
        yield from fitted(group, each(kind, PRUNINGS))
        yield from fitted(group, {"fixed-set": kind(vocabulary={"red", "fox", "the"})})
        yield from fitted(f"{group}-own", each(kind, CALLABLES), PICKLE, GOES_ON)
        terms = {"int": custom.word_lengths, "tuple": custom.word_pairs}
        yield from fitted(f"{group}-terms", {k: kind(analyzer=f) for k, f in terms.items()}, PICKLE)
        for name, model in (("words", kind()), ("pairs", kind(ngram_range=(1, 2)))):
            yield Sample(f"{group}-edited-{name}", partial(with_edited_vocabulary, model))
        yield Sample(f"{group}-assigned", partial(with_assigned_vocabulary, kind()))
    fixed = partial(CountVectorizer, **VOCABULARIES["fixed-list"])
    yield Sample("counts-fixed-unfitted", fixed, PICKLE)
    yield from fitted("counts", {"uint8": CountVectorizer(dtype=np.uint8)})
    yield from fitted("tfidf", each(TfidfVectorizer, WEIGHTINGS), stages=GOES_ON)
    yield Sample("tfidf-edited-idf", partial(with_edited_array, TfidfVectorizer(), "idf_"))

    hashes = {"signed": {"alternate_sign": True}, "l1": {"norm": "l1"}, "no-norm": {"norm": None}}
    hashes["wide"] = {"n_features": 2**20}
    yield from fitted("hashing", each(hashing, ANALYSES | hashes))
    yield from fitted("hashing-own", each(hashing, CALLABLES), PICKLE)

    transformers = each(TfidfTransformer, {"default": {}} | WEIGHTINGS)
    yield from fitted("transformer", transformers, stages=GOES_ON)
    yield Sample("transformer-assigned", with_assigned_idf)
    rows = inputs_for(TfidfTransformer(), TEXTS).astype(np.float32)
    yield Sample("transformer-float32", lambda: TfidfTransformer().fit(rows))
    lists = {"colour": ["red", "grey"], "prey": {"trout", "red kite"}}
    yield from fitted("stats", {"default": TextStats(), "lists": TextStats(lists, missing="empty")})


def classifiers():
    bayes = {
        "multinomial": MultinomialNB(),
        "multinomial-smoothed": MultinomialNB(alpha=0.3, prior_alpha=2.0, force_alpha=False),
        "multinomial-alphas": MultinomialNB(alpha=np.linspace(0.1, 1, 10), fit_prior=False),
        "multinomial-prior": MultinomialNB(class_prior=[0.2, 0.3, 0.5]),
        "complement": ComplementNB(),
        "complement-norm": ComplementNB(norm=True, alpha=0.4),
        "bernoulli": BernoulliNB(),
        "bernoulli-binarize": BernoulliNB(binarize=1.0, alpha=0.3),
    }
    yield from fitted("bayes", bayes, stages=GOES_ON)
    yield from fitted("bayes", {"weights": MultinomialNB()}, BOTH, GOES_ON, sample_weight=WEIGHTS)
    for name in ("multinomial", "complement", "bernoulli"):
        model = bayes[name]
        yield Sample(f"bayes-{name}-batches", partial(fit_batches, model, BATCHES), BOTH, GOES_ON)
        yield Sample(f"bayes-{name}-edited", partial(with_edited_array, model, "feature_log_prob_"))

    linear = {
        "logistic": fastbow.LogisticRegression(class_weight="balanced", n_jobs=2),
        "logistic-fallback": fastbow.LogisticRegression(solver="newton-cg"),
        "svm": fastbow.LinearSVC(C=3, loss="hinge", fit_intercept=False),
    }
    # Their parameters are those of the installed scikit-learn, and so change with it.
    yield from fitted("changed-linear", linear, MODEL_FILE)
    in_text = {name: TextClassifier(None, model) for name, model in linear.items()}
    yield from fitted("changed-linear-text", in_text, MODEL_FILE)
    yield from fitted("changed-linear-multilabel", in_text, MODEL_FILE, labels=LABEL_SETS)
    yield from fitted("sklearn-subclass", linear, PICKLE)
    yield from fitted("nbsvm", {"default": NBSVM(), "options": NBSVM(alpha=0.5, beta=0.9, C=3)})
    yield from fitted("nbsvm", {"two-classes": NBSVM()}, labels=TWO_LABELS)
    neighbors = {
        "cosine": KNeighborsClassifier(2, metric="cosine", weights="distance"),
        "euclidean": KNeighborsClassifier(1),
        "manhattan": KNeighborsClassifier(2, p=1, weights="distance"),
    }
    tfidf = TfidfVectorizer(ngram_range=(1, 2))
    yield from fitted("neighbors", {k: make_pipeline(tfidf, m) for k, m in neighbors.items()})
    yield from fitted("neighbors", {"alone": KNeighborsClassifier(1, metric="cosine")})

    languages = {
        "words": {},
        "one-word": {"order": 1, "fit_prior": False, "lowercase": False, "token_pattern": r"\S+"},
        "char": {"order": 2, "analyzer": "char", "discount": 0.4, "strip_accents": "unicode"},
        "missing": {"order": 2, "missing": "empty"},
    }
    yield from fitted("language", each(LanguageModelClassifier, languages))
    rules = [("bird", ["red kite", "heron"]), ("mammal", ["runs"])]
    stems = CountVectorizer(stemmer="english")
    yield from fitted("rules", {"list": RuleClassifier(rules)})
    yield from fitted("rules", {"stems": RuleClassifier(rules, "other", vectorizer=stems)})
    yield Sample("rules-unfitted", partial(RuleClassifier, dict(rules), "other"))


def with_new_decisions():
    return fit(TextClassifier(), TWO_LABELS).set_params(threshold=0.001, min_confidence=0.0)


def tuned(**options):
    return fastbow.tune(TEXTS * 2, LABELS * 2, progress=False, **options)


def text_classifiers():
    models = {
        "default": TextClassifier(),
        "float32": TextClassifier(TfidfVectorizer(dtype=np.float32)),
        "bm25": TextClassifier(TfidfVectorizer(**WEIGHTINGS["bm25-constants"])),
        "pruned": TextClassifier(CountVectorizer(min_df=2), ComplementNB(norm=True)),
        "fixed": TextClassifier(TfidfVectorizer(**VOCABULARIES["fixed-pairs"])),
        "nbsvm": TextClassifier(CountVectorizer(), NBSVM()),
        "neighbors": TextClassifier(None, KNeighborsClassifier(1, metric="cosine")),
        "abstaining": TextClassifier(CountVectorizer(), MultinomialNB(), min_confidence=0.8),
        "abstaining-on-unknown": TextClassifier(min_confidence=0, abstain_label="?"),
        "abstaining-hashed": TextClassifier(hashing(), min_confidence=0.8, abstain_label=-1),
        "abstaining-svm": TextClassifier(None, LinearSVC(random_state=0), min_confidence=0.5),
    }
    yield from fitted("text", models)
    readers = each(CountVectorizer, ANALYSES)
    yield from fitted("text-counts", {k: TextClassifier(v) for k, v in readers.items()})
    split = TextClassifier(TfidfVectorizer(**CALLABLES["tokenizer"]))
    yield from fitted("text", {"own-tokenizer": split}, PICKLE)
    yield from fitted("text", {"weights": TextClassifier()}, sample_weight=WEIGHTS)
    yield from fitted("text", {"int-labels": TextClassifier()}, labels=NUMBERS)
    yield from fitted("text", {"bool-labels": TextClassifier()}, labels=np.equal(NUMBERS, 30))
    yield Sample("text-edited", partial(with_edited_vocabulary, TextClassifier()))

    two_classes = {
        "default": TextClassifier(),
        "threshold": TextClassifier(CountVectorizer(), MultinomialNB(), threshold=0.97),
        "svm-threshold": TextClassifier(None, LinearSVC(random_state=0), threshold=0.3),
        "logistic": TextClassifier(None, linear_model.LogisticRegression()),
        "bernoulli": TextClassifier(CountVectorizer(), BernoulliNB()),
    }
    yield from fitted("text-two-classes", two_classes, labels=TWO_LABELS)
    yield Sample("text-two-classes-decisions-set-later", with_new_decisions)

    taggers = {
        "default": TextClassifier(),
        "threshold": TextClassifier(CountVectorizer(), MultinomialNB(), threshold=0.1),
        "bernoulli": TextClassifier(CountVectorizer(), BernoulliNB()),
        "logistic": TextClassifier(hashing(), linear_model.LogisticRegression()),
        "neighbors": TextClassifier(None, KNeighborsClassifier(1, metric="cosine")),
    }
    yield from fitted("multilabel-lists", taggers, labels=LABEL_SETS)
    varying = [[label for label in labels if label != "animal"] for labels in LABEL_SETS]
    svm = TextClassifier(None, LinearSVC(random_state=0))
    yield from fitted("multilabel-lists", {"svm": svm}, labels=varying)
    names = ["red", "fish", "bird"]
    matrix = np.array([[int(name in labels) for name in names] for labels in LABEL_SETS])
    for form, labels in (("matrix", matrix), ("frame", pd.DataFrame(matrix, columns=names))):
        yield from fitted("multilabel", {form: TextClassifier()}, labels=labels)

    yield Sample("tuned-folds", partial(tuned, cv=2))
    yield Sample("tuned-held-out", partial(tuned, validation_size=0.4, scoring="f1_macro"))


def blended():
    from fastbow.classifiers.blend import LinearBlend
    from fastbow.vectorizers.union import UnionVectorizer

    letters = TfidfVectorizer(analyzer="char", ngram_range=(1, 3))
    union = UnionVectorizer([("words", TfidfVectorizer()), ("letters", letters)], ["words"])
    members = [(0, fastbow.LinearSVC(), 2.0), (1, MultinomialNB(alpha=0.1), 0.5)]
    return fit(TextClassifier(union, LinearBlend(members)), TWO_LABELS)


def with_many_classes(classifier, label=lambda number: number):
    vectorizer = HashingVectorizer(n_features=1 << 15, alternate_sign=False)
    texts = [f"{TEXTS[number % 9]} {'red ' * number}" for number in range(36)]
    return TextClassifier(vectorizer, classifier).fit(texts, list(map(label, range(36))))


def with_distinct_classes(classifier):
    vectorizer = HashingVectorizer(
        n_features=1 << 15, alternate_sign=False, analyzer="char_wb", ngram_range=(2, 3)
    )
    return TextClassifier(vectorizer, classifier).fit(many_texts(36)[0], list(range(36)))


def changed_index(vectorizer):
    index = SimilarityIndex(vectorizer).fit(TEXTS, ids=range(10, 19), metadata={"kind": LABELS})
    return index.remove([14, 15]).add(["a red fox in the grey wood"], ids=[7])


def with_remembered_columns():
    model = fit(TextClassifier(text_columns=["subject", "body"]), LABEL_SETS)
    model.label_columns_ = {"label": ["tags"], "label_separator": "|"}
    return model


def added_in_version_2():
    pairs = TextClassifier(
        TfidfVectorizer(analyzer="char", ngram_range=(1, 6)), fastbow.LinearSVC()
    )
    calibrated = CalibratedClassifierCV(fastbow.LinearSVC(), cv=2)
    selected = make_pipeline(TfidfVectorizer(), SelectKBest(chi2, k=30), calibrated)
    makers = {
        "blended": blended,
        "calibrated": lambda: blended().calibrate(TEXTS, TWO_LABELS, accuracy=0.9),
        "calibrated-multilabel": lambda: fit(pairs, LABEL_SETS).calibrate(TEXTS, LABEL_SETS),
        "pruned-weights": lambda: fastbow.prune(fit(pairs), 0.012, TEXTS, LABELS),
        "many-classes": partial(with_many_classes, MultinomialNB(alpha=0.01)),
        "many-labels": partial(with_many_classes, MultinomialNB(alpha=0.01), lambda n: [n, -1]),
    }
    makers["remembered-columns"] = with_remembered_columns
    yield from (Sample(f"text-{name}", make) for name, make in makers.items())
    for name, vectorizer in {
        "cosine": None,
        "bm25": TfidfVectorizer(**WEIGHTINGS["bm25-constants"]),
    }.items():
        yield Sample(f"index-changed-{name}", partial(changed_index, vectorizer))
    yield Sample("sklearn-calibrated", partial(fit, selected))


def many_texts(count=150):
    """Enough texts for `tune` to blend. Each has words of its class's texts, and of others'."""
    random, words = np.random.default_rng(3), [each.split() for each in TEXTS]
    rows, others = random.integers(9, size=(2, count))
    drawn = (
        [*random.choice(words[a], 3), *random.choice(words[b], 2)]
        for a, b in zip(rows, others, strict=True)
    )
    return [" ".join(each) for each in drawn], rows.tolist()


def tuned_on_many(labels):
    texts, rows = many_texts()
    return fastbow.tune(texts, [labels[row] for row in rows], progress=False)


def from_a_file(job, *arguments, labels=LABELS, **options):
    texts, rows = many_texts()
    records = [
        {"key": f"id-{at}", "body": t, "tag": labels[rows[at]]} for at, t in enumerate(texts)
    ]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.jsonl")).write_text("\n".join(map(json.dumps, records)))
        return job(
            fastbow.corpus.read(path, text="body", label="tag", id="key"), *arguments, **options
        )


def pruned(model, megabytes, labels=LABELS):
    small = fastbow.prune(model, megabytes, TEXTS, labels)
    assert small.pruning_["megabytes"] < small.pruning_["megabytes_before"]
    return small


def trained_models():
    train, svm = partial(from_a_file, fastbow.corpus.train), fastbow.LinearSVC()
    letters = TfidfVectorizer(analyzer="char", ngram_range=(1, 6))
    nearest = TextClassifier(None, KNeighborsClassifier(3, metric="cosine", weights="distance"))
    pipeline = make_pipeline(
        text.CountVectorizer(), text.TfidfTransformer(), LinearSVC(random_state=0)
    )
    tags = partial(fit, labels=LABEL_SETS)
    makers = {
        "tuned": partial(tuned_on_many, LABELS),
        "tuned-two-classes": partial(tuned_on_many, TWO_LABELS),
        "tuned-multilabel": partial(tuned_on_many, LABEL_SETS),
        "default": train,
        "counts": partial(train, TextClassifier(CountVectorizer()), holdout=0),
        "hashed": partial(train, TextClassifier(hashing())),
        "multilabel": partial(train, labels=LABEL_SETS),
        "svm-from-disk": partial(train, TextClassifier(None, svm), matrix_memory=0),
        "from-pipeline": lambda: TextClassifier.from_pipeline(fit(pipeline)),
        "calibrated-neighbors": lambda: fit(nearest).calibrate(*many_labelled()),
        "calibrated-for-a-goal": lambda: train().calibrate(*many_labelled(), accuracy=0.9),
        "multilabel-nbsvm": partial(tags, TextClassifier(CountVectorizer(), NBSVM())),
        "multilabel-complement": partial(tags, TextClassifier(None, ComplementNB(norm=True))),
        "many-classes-complement": partial(with_distinct_classes, ComplementNB(alpha=0.01)),
        "many-classes-bernoulli": partial(with_distinct_classes, BernoulliNB(alpha=0.01)),
        "pruned-blend": lambda: pruned(blended(), 0.016, TWO_LABELS),
        "pruned-bayes": lambda: pruned(fit(TextClassifier(letters)), 0.012),
        "pruned-bernoulli": lambda: pruned(fit(TextClassifier(letters, BernoulliNB())), 0.012),
        "pruned-multilabel": lambda: pruned(tags(TextClassifier(letters, svm)), 0.016, LABEL_SETS),
    }
    for name, make in makers.items():
        # scikit-learn's own classes can be unpickled only by the version that pickled them.
        yield Sample(f"{'sklearn-' * (name == 'from-pipeline')}trained-{name}", make)
    logistic = TextClassifier(None, fastbow.LogisticRegression())
    yield Sample("changed-trained-from-disk", partial(train, logistic, matrix_memory=0), MODEL_FILE)


def many_labelled():
    texts, rows = many_texts(60)
    return texts, [LABELS[row] for row in rows]


def edited(make, part, name):
    getattr(getattr(model := make(), part), name)[..., 1::3] *= 1.5
    return model


def assigned(make, **attributes):
    model = make()
    for name, value in attributes.items():
        setattr(model, name, value() if callable(value) else value)
    return model


def edited_models():
    svm = partial(fit, TextClassifier(None, fastbow.LinearSVC()))
    bayes = partial(fit, TextClassifier(CountVectorizer(), MultinomialNB()))
    bernoulli = partial(fit, TextClassifier(CountVectorizer(), BernoulliNB()))
    sparse = partial(with_many_classes, MultinomialNB(alpha=0.01))
    makers = {
        "weights": partial(edited, svm, "classifier_", "coef_"),
        "idf": partial(edited, svm, "vectorizer_", "idf_"),
        "bayes": partial(edited, bayes, "classifier_", "feature_log_prob_"),
        "bernoulli": partial(edited, bernoulli, "classifier_", "feature_log_prob_"),
        "many-classes": partial(edited, sparse, "classifier_", "feature_log_prob_"),
        "blend": partial(edited, blended, "classifier_", "coef_"),
        "classes": partial(assigned, svm, classes_=np.array(["x", "b", "k"])),
        "classifier": partial(assigned, bayes, classifier_=lambda: bernoulli().classifier_),
    }
    yield from (Sample(f"edited-{name}", make) for name, make in makers.items())
    yield from fitted("subclass", {"own-stemmer": custom.OwnStemmer(True)}, PICKLE)
    yield from fitted("subclass", {"options": custom.Renamed(stemmer="english", b=0.5)}, PICKLE)
    later = partial(assigned, custom.Renamed, stemmer="english")
    yield Sample("subclass-option-set-later", lambda: later().fit(TEXTS), PICKLE)


def changeable_indexes():
    ids, metadata = [f"id-{at}" for at in range(9)], {"kind": LABELS, "size": WEIGHTS}
    for name, vectorizer in {
        "cosine": None,
        "counts": CountVectorizer(analyzer="char", ngram_range=(1, 3)),
        "pruned": TfidfVectorizer(min_df=2, sublinear_tf=True),
        "hashed": HashingVectorizer(analyzer="char", ngram_range=(1, 3)),
        "bm25": TfidfVectorizer(
            **WEIGHTINGS["bm25-constants"], analyzer="char", ngram_range=(1, 3)
        ),
    }.items():
        index = SimilarityIndex(vectorizer, text_columns=["title", "body"])
        make = partial(fit, index, None, ids=ids, metadata=metadata)
        yield Sample(f"index-ids-{name}", make, BOTH, ("as loaded", "after changes"))


def parts_alone():
    yield Sample("blend-vectorizer", lambda: blended().vectorizer_)
    kind = type(blended().classifier_)
    yield from fitted("blend", {"alone": kind([(0, NBSVM(), 2.0), (0, MultinomialNB(), 0.5)])})
    tagger = fit(TextClassifier(), LABEL_SETS).calibrate(TEXTS, LABEL_SETS)
    makers = {
        "calibration": lambda: fit(TextClassifier()).calibrate(*many_labelled()).calibration_,
        "calibration-multilabel": lambda: tagger.calibration_,
        "trials-blend": lambda: tuned_on_many(LABELS).tuning_,
        "evaluation-streamed": partial(from_a_file, partial(fastbow.corpus.evaluate, tagger)),
        "evaluation-with-ids": partial(
            from_a_file, partial(fastbow.corpus.evaluate, fit(TextClassifier()))
        ),
        "batch": partial(from_a_file, lambda corpus: next(iter(corpus.batches()))),
        "tokenizer": CountVectorizer(tokenizer="unicode").build_tokenizer,
    }
    yield from (Sample(f"result-{name}", make, PICKLE) for name, make in makers.items())


def learning_in_batches():
    summing = {
        "text-counts": TextClassifier(CountVectorizer(), MultinomialNB()),
        "text-pairs": TextClassifier(CountVectorizer(ngram_range=(1, 2)), ComplementNB()),
        "text-stems": TextClassifier(CountVectorizer(stemmer="english", negation=True)),
        "text-fixed": TextClassifier(CountVectorizer(**VOCABULARIES["fixed-list"])),
        "text-bernoulli": TextClassifier(CountVectorizer(), BernoulliNB()),
        "text-hashing": TextClassifier(hashing()),
        "text-hashing-bernoulli": TextClassifier(hashing(norm=None), BernoulliNB(binarize=1.0)),
        "text-abstaining": TextClassifier(CountVectorizer(), MultinomialNB(), min_confidence=0.7),
    }
    yield from fitted("batches-after-fit", summing, stages=GOES_ON)
    models = summing | {
        "text-default": TextClassifier(),
        "text-tfidf-float32": TextClassifier(TfidfVectorizer(dtype=np.float32)),
        "text-tfidf-pruned": TextClassifier(TfidfVectorizer(min_df=2)),
        "text-tfidf-bernoulli": TextClassifier(TfidfVectorizer(), BernoulliNB(binarize=0.3)),
        "text-bm25": TextClassifier(TfidfVectorizer(tf_scheme="bm25", idf_scheme="bm25")),
        "text-pruned": TextClassifier(CountVectorizer(min_df=2, max_df=0.9)),
        "text-max-features": TextClassifier(
            CountVectorizer(max_features=4), ComplementNB(norm=True)
        ),
        "transformer": TfidfTransformer(),
        "transformer-bm25": TfidfTransformer(tf_scheme="bm25"),
        "tfidf-bm25": TfidfVectorizer(tf_scheme="bm25", binary=True),
    }
    options = {"words": {}, "pairs": {"ngram_range": (1, 2)}, "fixed": VOCABULARIES["fixed-list"]}
    for group, kind in (("counts", CountVectorizer), ("tfidf", TfidfVectorizer)):
        models |= {f"{group}-{k}": model for k, model in each(kind, options | PRUNINGS).items()}
    for count, batches in (("one", BATCHES[:1]), ("several", BATCHES)):
        for name, model in models.items():
            make = partial(fit_batches, model, batches)
            yield Sample(f"batches-{count}-{name}", make, BOTH, GOES_ON)
        for name in ("text-counts", "text-default", "text-hashing", "text-bernoulli"):
            make = partial(fit_batches, models[name], batches, weights=WEIGHTS)
            yield Sample(f"batches-{count}-{name}-weights", make, BOTH, GOES_ON)
    make = partial(fit_batches, models["text-counts"], BATCHES, NUMBERS)
    yield Sample("batches-several-text-int-labels", make, BOTH, GOES_ON)

    # The first text alone has one class, and no term that is in two texts.
    for name in (
        *("counts-min-df", "tfidf-min-df", "text-counts", "text-default", "text-hashing"),
        *("text-bernoulli", "text-pruned", "text-tfidf-pruned"),
    ):
        make = partial(fit_batches, models[name], [slice(0, 1)])
        yield Sample(f"batches-no-model-{name}", make, BOTH, GOES_ON[1:])


def scikit_learns_classes():
    linear = {
        "svm": LinearSVC(random_state=0),
        "logistic": linear_model.LogisticRegression(C=10),
        "logistic-cv": linear_model.LogisticRegressionCV(Cs=[5.0, 10.0], cv=2),
        "ridge": linear_model.RidgeClassifier(),
        "ridge-cv": linear_model.RidgeClassifierCV(),
        "sgd": linear_model.SGDClassifier(random_state=0),
        "sgd-log-loss": linear_model.SGDClassifier("log_loss", alpha=0.1, random_state=0),
        "perceptron": linear_model.Perceptron(random_state=0),
        "multinomial": naive_bayes.MultinomialNB(),
        "complement": naive_bayes.ComplementNB(),
        "bernoulli": naive_bayes.BernoulliNB(),
        "one-against-rest": OneVsRestClassifier(LinearSVC(random_state=0)),
    }
    tfidf = TfidfVectorizer()
    yield from fitted("sklearn-text", {k: TextClassifier(tfidf, m) for k, m in linear.items()})
    yield from fitted("sklearn-pipeline", {k: make_pipeline(tfidf, m) for k, m in linear.items()})
    union = FeatureUnion(
        [("words", text.TfidfVectorizer()), ("stats", TextStats()), ("unused", "drop")],
        transformer_weights={"stats": 0.01},
    )
    features = {
        "counts": text.CountVectorizer(ngram_range=(1, 2)),
        "tfidf": text.TfidfVectorizer(sublinear_tf=True),
        "hashing": text.HashingVectorizer(n_features=97, alternate_sign=False),
        "transformer": make_pipeline(CountVectorizer(), "passthrough", text.TfidfTransformer()),
        "normalizer": make_pipeline(CountVectorizer(), preprocessing.Normalizer("l1")),
        "scaler": make_pipeline(CountVectorizer(), preprocessing.MaxAbsScaler()),
        "union": union,
    }
    yield from fitted("sklearn", features)
    yield from fitted("sklearn-features", {k: TextClassifier(v) for k, v in features.items()})


def changed_in_scikit_learn():
    """Models that only scikit-learn 1.6 can fit, or that a later one drops."""
    logistic = partial(linear_model.LogisticRegression, C=10, random_state=0)
    liblinear_cv = linear_model.LogisticRegressionCV(
        Cs=[5.0, 10.0], cv=2, solver="liblinear", random_state=0
    )
    for name, classifier, labels in (
        ("liblinear", logistic(solver="liblinear"), LABELS),
        ("fastbow-liblinear", fastbow.LogisticRegression(C=10, solver="liblinear"), LABELS),
        ("ovr", logistic(multi_class="ovr"), LABELS),
        ("two-class-multinomial", logistic(multi_class="multinomial"), TWO_LABELS),
        ("liblinear-cv", liblinear_cv, LABELS),
        ("passive-aggressive", linear_model.PassiveAggressiveClassifier(random_state=0), LABELS),
    ):
        joins = {"text": TextClassifier, "pipeline": make_pipeline}
        models = {place: join(TfidfVectorizer(), classifier) for place, join in joins.items()}
        yield from fitted(f"changed-{name}", models, MODEL_FILE, labels=labels)


def indexes():
    readers = {
        "default": None,
        "counts": CountVectorizer(ngram_range=(1, 2)),
        "bm25": TfidfVectorizer(tf_scheme="bm25", idf_scheme="bm25", ngram_range=(1, 2)),
        "hashed": HashingVectorizer(ngram_range=(1, 2)),
        "float32": TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32),
        "sklearn": text.TfidfVectorizer(),
    }
    yield from fitted("index", {name: SimilarityIndex(v) for name, v in readers.items()})


def unfitted():
    for model in (
        CountVectorizer(min_df=2, negation=True),
        TfidfVectorizer(tf_scheme="log1p", stemmer="english"),
        hashing(),
        TfidfTransformer(idf_scheme="bm25"),
        TextStats({"colour": ["red"]}),
        MultinomialNB(prior_alpha=1.0),
        ComplementNB(norm=True),
        BernoulliNB(alpha=0.5),
        KNeighborsClassifier(1, metric="cosine"),
        LanguageModelClassifier(2),
        RuleClassifier({"bird": ["kite"]}, "other"),
        SimilarityIndex(),
        TextClassifier(CountVectorizer(), ComplementNB(), min_confidence=0.6),
    ):
        name = f"unfitted-{type(model).__name__}"
        yield Sample(name, partial(clone, model), PICKLE, ("after fit",))
    yield Sample("unfitted-default", TextClassifier, PICKLE, ("after fit",))
    # Its solver stops early, at a point that a later release need not match.
    yield Sample("unfitted-NBSVM", partial(NBSVM, beta=0.5), PICKLE, ())


def subclasses():
    learners = {
        "counts": custom.OwnCounts(ngram_range=(1, 2)),
        "tfidf": custom.OwnTfidf(),
        "transformer": custom.OwnTransformer(),
        "multinomial": custom.OwnMultinomial(),
        "bernoulli": custom.OwnBernoulli(),
        "text-counts": custom.OwnTextClassifier(CountVectorizer(), BernoulliNB()),
        "text-hashing": custom.OwnTextClassifier(hashing()),
    }
    only_from_batches = {
        "tfidf-pruned": custom.OwnTfidf(min_df=2),
        "text-default": custom.OwnTextClassifier(),
        "text-pruned": custom.OwnTextClassifier(CountVectorizer(min_df=2), min_confidence=0.6),
    }
    others = {
        "hashing": custom.OwnHashing(n_features=97),
        "neighbors": custom.OwnNeighbors(1, metric="cosine"),
        "language": custom.OwnLanguageModel(2),
        "tokenizer": custom.OwnTokenizer(),
        "text-parts": custom.OwnTextClassifier(custom.OwnTfidf(), custom.OwnBernoulli()),
    }
    makers = [
        *((f"fit-{k}", partial(fit, m), GOES_ON) for k, m in learners.items()),
        *((f"fit-{k}", partial(fit, m), LOADED) for k, m in (only_from_batches | others).items()),
        ("fit-multilabel", partial(fit, custom.OwnTextClassifier(), LABEL_SETS), LOADED),
        *(
            (f"batches-{name}", partial(fit_batches, model, BATCHES), GOES_ON)
            for name, model in (learners | only_from_batches).items()
        ),
    ]
    for name, make, stages in makers:
        yield Sample(f"subclass-{name}", make, PICKLE, stages)
        yield Sample(f"subclass-{name}-used", lambda make=make: after_use(make()), PICKLE, stages)
    for name, model in only_from_batches.items():
        make = partial(fit_batches, model, [slice(0, 1)])
        yield Sample(f"subclass-no-model-{name}", make, PICKLE, GOES_ON[1:])
    edit = partial(with_edited_vocabulary, custom.OwnTfidf())
    yield Sample("subclass-edited", edit, PICKLE)


def evaluation():
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], len(TEXTS))
    predicted = [None, *LABELS[1:5], "fish", "mammal", "fish", "mammal"]
    return metrics.evaluate(LABELS, predicted, TEXTS, scores, classes=sorted(set(LABELS)))


def results():
    makers = {
        "evaluation": evaluation,
        "evaluation-plain": lambda: metrics.evaluate(NUMBERS, NUMBERS[::-1]),
        "evaluation-multilabel": lambda: metrics.evaluate(LABEL_SETS, LABEL_SETS[::-1]),
        "mistake": lambda: evaluation().mistakes[0],
        "confusion": lambda: evaluation().most_confused()[0],
        "explanation": lambda: fit(TextClassifier()).explain(QUERIES[2]),
        "top-features": lambda: fit(TextClassifier()).top_features(3),
        "trials": lambda: tuned(cv=2).tuning_,
        "analysis-path": lambda: CountVectorizer(analyzer=str.split).analysis_path(),
    }
    return [Sample(f"result-{name}", make, PICKLE) for name, make in makers.items()]


def samples():
    for group in (
        *(vectorizers, classifiers, text_classifiers, learning_in_batches, scikit_learns_classes),
        *(indexes, unfitted, subclasses, results, added_in_version_2),
        *(trained_models, edited_models, changeable_indexes, parts_alone),
    ):
        yield from group()
    if "multi_class" in linear_model.LogisticRegression().get_params():
        yield from changed_in_scikit_learn()
