"""scikit-learn's and NLTK's own classes under `accelerate()`, and customised vectorizers."""

import re
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import fastbow
import nltk
import numpy as np
import scipy.sparse as sp
import Stemmer
from nltk.corpus import stopwords
from sklearn import ensemble, metrics, neighbors, tree
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, LatentDirichletAllocation, TruncatedSVD
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from benches.case import FASTBOW, LIBRARIES, NEWS, SCIKIT_LEARN, Case, matrices, same_output
from benches.linear import logistic, svm
from benches.processes import COMMAND, compile_fastbow
from benches.vectorizing import tfidf
from tests.support import assert_identical

STOCK, ALONE = LIBRARIES[SCIKIT_LEARN], "the tokenizer alone"
NLTK, PYTHON = "NLTK", "python"
NLTK_DATA = "corpora/stopwords", "corpora/wordnet", "tokenizers/punkt_tab"
PATTERNS = [
    r"\b[a-z][a-z.+-]+\b",
    r"\b\w[\w.]*\w\b",
    r"[a-z]+(?:-[a-z]+)?",
    r"@?\w+",
    r"\d+(?:,\d+)*|\w+|[?!]+",
    r"[a-z0-9]+(?=\s)",
    r"(?i)\b([a-z]\w+)",
]
SHORT_CALLS = 50
STEMMER = Stemmer.Stemmer("english")


def has_nltk_data():
    """NLTK's downloader leaves some of its data zipped."""
    return all(
        any(Path(folder, name + end).exists() for folder in nltk.data.path for end in ("", ".zip"))
        for name in NLTK_DATA
    )


def unedited(make_call):
    """Both contenders run the same code, which is set up without fastbow."""

    def prepare(contender, corpus):
        call, switch = (
            make_call(corpus),
            fastbow.accelerate if contender == FASTBOW else nullcontext,
        )

        def switched():
            with switch():
                return call()

        return switched

    return prepare


def calling(estimator, method, texts):
    """A method that was looked up before the switch would stay the original."""
    return lambda: getattr(estimator, method)(texts)


def pipeline():
    return make_pipeline(STOCK.TfidfVectorizer(), logistic(STOCK))


def fitting(corpus):
    texts, labels = corpus.texts("train"), corpus.labels("train")
    return lambda: pipeline().fit(texts, labels)[-1].coef_


def predicting(corpus):
    model = pipeline().fit(corpus.texts("train"), corpus.labels("train"))
    return calling(model, "predict", corpus.texts("test"))


def vectorizing(corpus):
    return calling(STOCK.TfidfVectorizer(), "fit_transform", corpus.texts())


def fitting_dense_rows(corpus):
    rows, labels = matrices(corpus, max_features=10_000)[0], corpus.labels("train")
    rows = rows[:5000].toarray()
    return lambda: STOCK.LogisticRegression().fit(rows, labels[:5000]).coef_


def growing(make_model, height, is_dense=False, **options):
    """The answers for a few rows show whether the trees are the same."""

    def make_call(corpus):
        rows, labels = matrices(corpus, **options)[0], np.array(corpus.labels("train"))
        chosen = np.random.default_rng(0).permutation(len(labels))[:height]
        rows, labels = rows[chosen].toarray() if is_dense else rows[chosen], labels[chosen]
        return lambda: make_model(random_state=0).fit(rows, labels).predict_proba(rows[-20:] / 2)

    return unedited(make_call)


def asking_a_forest(corpus):
    (seen, unseen), labels = matrices(corpus), corpus.labels("train")
    with fastbow.accelerate():
        model = ensemble.RandomForestClassifier(random_state=0).fit(seen, labels)
    return calling(model, "predict_proba", unseen)


def querying(corpus):
    vectorizer = STOCK.TfidfVectorizer()
    rows = vectorizer.fit_transform(corpus.texts("train"))
    queries = [" ".join(text.split()[-10:]) for text in corpus.texts("test")[:500]]
    return lambda: [
        metrics.pairwise.cosine_similarity(vectorizer.transform([query]), rows).max()
        for query in queries
    ]


def searching_a_grid(corpus):
    texts, labels = corpus.texts("train")[:5000], corpus.labels("train")[:5000]
    grid = {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)], "logisticregression__C": [1, 10]}
    search = GridSearchCV(pipeline(), grid, cv=3)
    return lambda: search.fit(texts, labels).cv_results_["mean_test_score"]


def kernel_svm(kernel, most):
    def make_call(corpus):
        vectorizer, model = STOCK.TfidfVectorizer(), SVC(kernel=kernel)
        rows = vectorizer.fit_transform(corpus.texts("train")[:most])
        tests, labels = vectorizer.transform(corpus.texts("test")[:most]), corpus.labels("train")
        return lambda: model.fit(rows.copy(), labels[:most]).predict(tests)

    return unedited(make_call)


def finding_topics(method, passes):
    def make_call(corpus):
        rows = STOCK.CountVectorizer().fit_transform(corpus.texts("train"))
        settings = {"learning_method": method, "max_iter": passes, "random_state": 0}
        model = LatentDirichletAllocation(20, **settings)
        return lambda: model.fit(rows).components_

    return unedited(make_call)


def reducing(**options):
    def make_call(corpus):
        rows = STOCK.TfidfVectorizer(**options).fit_transform(corpus.texts("train"))
        return calling(TruncatedSVD(100, random_state=0), "fit_transform", rows)

    return unedited(make_call)


def grouping(make_model, attribute):
    def make_call(corpus):
        rows = STOCK.TfidfVectorizer().fit_transform(corpus.texts("train"))
        return lambda: getattr(make_model(20, random_state=0).fit(rows.copy()), attribute)

    return unedited(make_call)


def same_projection(ours, theirs):
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def words(texts):
    return re.findall(r"[a-z]+", " ".join(texts).lower())


def stemming(corpus):
    """Each call starts cold, because stems are remembered only while the switch is on."""
    found = words(corpus.texts()[:1000])

    def call():
        stemmer = nltk.PorterStemmer()
        return [stemmer.stem(word) for word in found]

    return call


def dropping_stop_words(corpus):
    found = words(corpus.texts()[:100])
    return lambda: [word for word in found if word not in stopwords.words("english")]


def tokenizing(corpus):
    texts = corpus.texts()[:1000]
    return lambda: [token for text in texts for token in nltk.word_tokenize(text)]


def gaining_nothing(contender, _):
    compile_fastbow()
    launcher = [COMMAND, "run"] if contender == FASTBOW else [sys.executable]
    command = [*launcher, Path(__file__).with_name("no_text.py")]
    return lambda: subprocess.check_output(command, text=True).splitlines()


def on_five_texts(choose):
    def make_call(corpus):
        texts, labels = [text[:200] for text in corpus.texts()[:5]], [0, 1, 0, 1, 0]
        call = choose(texts, STOCK.TfidfVectorizer().fit_transform(texts), labels)
        return lambda: [call() for _ in range(SHORT_CALLS)][-1]

    return unedited(make_call)


def with_vectorizer(cls, method):
    return lambda texts, *_: calling(cls().fit(texts), method, texts)


def fit_and_predict(model):
    return lambda texts, rows, labels: lambda: model().fit(rows, labels).predict(rows)


SHORT = {
    "fit_transform": with_vectorizer(STOCK.TfidfVectorizer, "fit_transform"),
    "counts": with_vectorizer(STOCK.CountVectorizer, "fit_transform"),
    "transform": with_vectorizer(STOCK.TfidfVectorizer, "transform"),
    "counts, transform": with_vectorizer(STOCK.CountVectorizer, "transform"),
    "hashing": with_vectorizer(STOCK.HashingVectorizer, "transform"),
    "cosines": lambda _, rows, __: lambda: metrics.pairwise.cosine_similarity(rows),
    "Naive Bayes": fit_and_predict(STOCK.MultinomialNB),
    "logistic regression": fit_and_predict(partial(logistic, STOCK)),
    "SVM": fit_and_predict(partial(svm, STOCK)),
    "tree": fit_and_predict(partial(tree.DecisionTreeClassifier, random_state=0)),
    "neighbours": fit_and_predict(partial(neighbors.KNeighborsClassifier, 1, metric="cosine")),
}


def token_lists(contender, corpus):
    vectorizer = LIBRARIES[contender].TfidfVectorizer(analyzer=lambda tokens: tokens)
    return partial(vectorizer.fit_transform, [text.split() for text in corpus.texts()])


def first_letters(text):
    return [word[:5] for word in text.split()]


def stems(text):
    return [STEMMER.stemWord(word) for word in text.split()]


def python_tokenizer(function, contender, corpus):
    texts = corpus.texts()
    if contender == ALONE:
        return lambda: [sum(len(function(text)) for text in texts)]
    vectorizer = fastbow.CountVectorizer(analyzer=function)
    return lambda: [vectorizer.fit_transform(texts).sum()]


def same_in_order(ours, theirs):
    (assert_identical if sp.issparse(ours) else same_output)(ours, theirs)


def same_weights(ours, theirs):
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def same_topics(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


row = partial(Case, corpus=NEWS, peers=(SCIKIT_LEARN,), has_first_call=False)
nltk_row = partial(row, corpus="imdb", peers=(NLTK,))
FOREST, AG_NEWS = ensemble.RandomForestClassifier, "ag_news_7600"
TREES = [
    ("forest", "imdb", growing(FOREST, 10_000)),
    ("forest", AG_NEWS, growing(FOREST, None)),
    ("forest on dense rows", "imdb", growing(FOREST, 10_000, True, max_features=5000)),
    ("forest on dense rows", AG_NEWS, growing(FOREST, None, True, max_features=5000)),
    ("extra trees", AG_NEWS, growing(ensemble.ExtraTreesClassifier, None)),
    ("decision tree", "imdb", growing(tree.DecisionTreeClassifier, 10_000)),
    ("forest, predict_proba", AG_NEWS, unedited(asking_a_forest)),
]
TOPIC_MODELS = [
    (f"{method} LDA", corpus, finding_topics(method, passes))
    for method, passes in (("batch", 5), ("online", 2))
    for corpus in (NEWS, "imdb")
]
NEED_NLTK_DATA = [
    nltk_row("accelerated stopwords.words", prepare=unedited(dropping_stop_words)),
    nltk_row("accelerated word_tokenize", prepare=unedited(tokenizing)),
]
CASES = [
    row("accelerated pipeline, fit", prepare=unedited(fitting), check=same_weights),
    row("accelerated pipeline, predict", prepare=unedited(predicting)),
    row("accelerated fit_transform", prepare=unedited(vectorizing), check=assert_identical),
    row("accelerated fit on dense rows", prepare=unedited(fitting_dense_rows), check=same_weights),
    row("accelerated loop of 500 queries", prepare=unedited(querying)),
    row("accelerated grid search", corpus="imdb", prepare=unedited(searching_a_grid)),
    row("accelerated SVC", corpus="imdb", prepare=kernel_svm("rbf", 5000)),
    row("accelerated linear SVC", corpus="imdb", prepare=kernel_svm("linear", 5000)),
    row("accelerated linear SVC", prepare=kernel_svm("linear", 5000)),
    *(
        row(f"accelerated {name}", corpus=corpus, prepare=call, check=np.testing.assert_array_equal)
        for name, corpus, call in TREES
    ),
    *(
        row(f"accelerated {name}", corpus=corpus, prepare=call, check=same_topics)
        for name, corpus, call in TOPIC_MODELS
    ),
    *(
        row(
            f"accelerated TruncatedSVD, {terms}", corpus=corpus, prepare=call, check=same_projection
        )
        for terms, call in (("words", reducing()), ("1-2-grams", reducing(ngram_range=(1, 2))))
        for corpus in (NEWS, "imdb")
    ),
    *(
        row(
            f"accelerated {model.__name__}",
            corpus=corpus,
            prepare=grouping(model, name),
            check=same_projection,
        )
        for model, name in ((KMeans, "cluster_centers_"), (NMF, "components_"))
        for corpus in (NEWS, "imdb")
    ),
    nltk_row("accelerated PorterStemmer.stem", prepare=unedited(stemming)),
    *(NEED_NLTK_DATA if has_nltk_data() else ()),
    row("accelerated program that gains nothing", prepare=gaining_nothing, peers=(PYTHON,)),
    *(
        row(f"accelerated, five texts, {name}", prepare=on_five_texts(call), check=same_in_order)
        for name, call in SHORT.items()
    ),
    *(
        row(f"custom pattern {pattern}", prepare=tfidf(token_pattern=pattern))
        for pattern in PATTERNS
    ),
    row("custom tokenizer, str.split", prepare=tfidf(tokenizer=str.split, token_pattern=None)),
    row("custom analyzer, identity on lists of tokens", prepare=token_lists),
    *(
        row(f"custom analyzer, {f.__name__}", prepare=partial(python_tokenizer, f), peers=(ALONE,))
        for f in (first_letters, stems)
    ),
]
# The race runs this module on the last release too, which may lack the switch.
if not hasattr(fastbow, "accelerate"):
    CASES = [case for case in CASES if not case.work.startswith("accelerated")]
