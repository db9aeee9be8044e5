"""Living inside someone else's process."""

import _thread
import operator
import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import fastbow
import numpy as np
import pytest
import scipy.sparse as sp
from fastbow.classifiers.logistic import with_inverse_penalty
from fastbow.core import native
from fastbow.core.threads import thread_count

from tests.support import assert_identical, not_on_windows

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")


def run_python(code, **environment):
    command = [sys.executable, "-W", "error::DeprecationWarning", "-c", textwrap.dedent(code)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=300, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_importing_is_light_and_the_reference_stands_alone():
    code = "import sys, fastbow.reference; print({'sklearn', 'numpy'} & set(sys.modules))"
    assert run_python(code) == "set()"


def test_the_simd_level_can_be_lowered():
    code = "from fastbow import core; print(core.simd_level())"
    assert run_python(code, FASTBOW_SIMD="portable") == "portable"


@pytest.mark.slow
@on_linux
def test_no_thread_or_handler_outlives_a_call_so_a_fork_works():
    code = """
        import os, signal, warnings
        from fastbow import SimilarityIndex, TfidfVectorizer
        def state():
            caught = [line for line in open("/proc/self/status") if line.startswith("SigCgt")]
            return len(os.listdir("/proc/self/task")), int(caught[0].split()[1], 16) & 0x7FFFFFFF
        documents = [f"red kite {n} é" * 20 for n in range(20_000)]
        before = state()
        index = SimilarityIndex(n_jobs=4).fit(documents)
        def work():
            total = TfidfVectorizer(n_jobs=4).fit_transform(documents).sum()
            return total, index.search(documents[:300])[0][-1].tolist()
        expected = work()
        # Importing pyarrow starts a thread. The states show that fastbow adds none.
        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        if os.fork() == 0:
            os._exit(int(work() != expected))
        print(os.wait()[1], state() == before)
    """
    assert (
        run_python(code, OPENBLAS_NUM_THREADS="1", ARROW_DEFAULT_MEMORY_POOL="system") == "0 True"
    )


def slow_calls():
    """Calls that would each take many seconds, with what they must leave unchanged."""
    fitted = fastbow.TfidfVectorizer(analyzer="char", ngram_range=(1, 2000), n_jobs=2).fit(["ab"])
    hashing = fastbow.HashingVectorizer(analyzer="char", ngram_range=(1, 2000), n_jobs=2)
    long_rows = sp.csr_matrix(np.ones((3000, 3000), np.float32))[:, ::-1]
    # With random labels and a tolerance that cannot be met, the solvers never converge.
    noise = sp.random(20_000, 5000, 0.01, "csr", random_state=np.random.default_rng(0))
    endless = {"tol": 1e-300, "max_iter": 10**9, "n_jobs": 2}
    svm = fastbow.LinearSVC(C=1e4, **endless)
    logistic = fastbow.LogisticRegression(**with_inverse_penalty(1e9), **endless)
    labels = np.arange(20_000) % 40
    return {
        "svm": (svm, lambda: svm.fit(noise, labels)),
        "logistic": (logistic, lambda: logistic.fit(noise, labels)),
        "fit": (fitted, lambda: fitted.fit(["ab" * 5000] * 10_000)),
        "one document": (fitted, lambda: fitted.fit_transform(["ab" * 20_000_000])),
        "hashing": (hashing, lambda: hashing.transform(["ab" * 5_000_000] * 2)),
        "endless input": (fitted, lambda: fitted.transform(iter(lambda: "ab", None))),
        "top_k": (fitted, lambda: fastbow.top_k(sp.vstack([long_rows[:, :60]] * 80))),
        "pairwise": (fitted, lambda: fastbow.linear_kernel(long_rows, dense_output=False)),
    }


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize(
    "name",
    ["fit", "one document", "hashing", "endless input", "pairwise", "top_k", "svm", "logistic"],
)
def test_ctrl_c_stops_a_call_and_leaves_the_estimator(name):
    estimator, call = slow_calls()[name]
    before = dict(vars(estimator))
    # A process started in the background ignores SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        call()
    timer.join()
    assert vars(estimator) == before


@pytest.mark.slow
def test_threads_share_fitted_objects(texts, passages):
    vectorizer = fastbow.TfidfVectorizer(ngram_range=(1, 2))
    expected = vectorizer.fit_transform(texts)
    model = fastbow.BernoulliNB().fit(expected, [passage.package for passage in passages])

    def work(number):
        if number % 4 == 1:
            assert len(vectorizer.vocabulary_) == expected.shape[1]
        rows = vectorizer.transform(texts)
        return rows, model.predict(rows)

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(work, range(12)))
    for rows, labels in results:
        assert_identical(rows, expected)
        assert np.array_equal(labels, model.predict(expected))


@on_linux
def test_the_default_thread_count_follows_affinity_and_joblib(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    allowed = os.sched_getaffinity(0)
    everything = thread_count(None)
    assert thread_count(-1) == everything <= len(allowed)
    try:
        os.sched_setaffinity(0, [min(allowed)])
        assert thread_count(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(None), thread_count(3)) == (1, 3)


def corrupt(part, values):
    def apply(matrix):
        setattr(matrix, part, np.array(values))

    return apply


FAULTS = {
    "index too large": corrupt("indices", [0, 2_000_000_000]),
    "index negative": corrupt("indices", [-5, 1]),
    "index wraps in int32": corrupt("indices", [0, 2**32]),
    "indptr decreases": corrupt("indptr", [0, 2, 1]),
    "indptr too far": corrupt("indptr", [0, 1, 10**9]),
    "indptr starts late": corrupt("indptr", [1, 1, 2]),
    "indptr too short": corrupt("indptr", [0, 2]),
    "data too short": corrupt("data", [1]),
}
GOOD = sp.csr_matrix(np.eye(2))
USES = {
    "tfidf fit": lambda X: fastbow.TfidfTransformer().fit(X),
    "tfidf transform": lambda X: fastbow.TfidfTransformer().fit(GOOD).transform(X),
    "inverse": lambda X: fastbow.CountVectorizer().fit(["aa bb"]).inverse_transform(X),
    "fit": lambda X: fastbow.MultinomialNB().fit(X, [0, 1]),
    "partial_fit": lambda X: fastbow.ComplementNB().partial_fit(X, [0, 1], [0, 1]),
    "predict": lambda X: fastbow.BernoulliNB().fit(GOOD, [0, 1]).predict(X),
    "top_k": lambda X: fastbow.top_k(GOOD, X),
    "neighbours fit": lambda X: fastbow.KNeighborsClassifier(1).fit(X, [0, 1]),
    "neighbours": lambda X: fastbow.KNeighborsClassifier(1).fit(GOOD, [0, 1]).predict(X),
    "cosine": lambda X: fastbow.cosine_similarity(GOOD, X),
    "euclidean": lambda X: fastbow.euclidean_distances(X, np.eye(2)),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("container", [sp.csr_matrix, sp.csc_array])
def test_a_malformed_matrix_is_refused(use, fault, container):
    matrix = container(np.eye(2, dtype=np.int64))
    FAULTS[fault](matrix)
    with pytest.raises(ValueError, match="malformed"):
        USES[use](matrix)


@pytest.mark.slow
@on_linux
def test_running_out_of_memory_is_an_error_and_not_an_abort():
    code = """
        import random, resource
        from fastbow import CountVectorizer
        document = random.Random(0).randbytes(200_000).hex()
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 300 * 2**20, resource.RLIM_INFINITY))
        try:
            CountVectorizer(analyzer="char", ngram_range=(1, 1000)).fit([document])
        except MemoryError as error:
            print(error)
    """
    assert run_python(code) == "not enough memory for this input"


@not_on_windows("SIGUSR1")
@pytest.mark.parametrize(
    ("method", "step"), [("predict", "linear_classes"), ("predict_proba", "linear_scores")]
)
def test_a_matrix_spoiled_after_its_check_is_an_error_and_not_a_panic(method, step, monkeypatch):
    rows = sp.csr_matrix(np.ones((2, 50)))
    model, score = fastbow.MultinomialNB().fit(rows, [0, 1]), getattr(native, step)

    # A signal's handler stands in for another thread, since it runs at a known moment: no
    # bytecode comes between the two steps, so the first to see the signal is the native call.
    def signal_and_score(*arguments):
        steps = partial(_thread.interrupt_main, signal.SIGUSR1), partial(score, *arguments)
        return list(map(operator.call, steps))[1]

    monkeypatch.setattr(native, step, signal_and_score)
    earlier = signal.signal(signal.SIGUSR1, lambda *_: rows.indices.fill(1 << 30))
    try:
        with pytest.raises(RuntimeError, match="changed by another thread"):
            getattr(model, method)(rows)
    finally:
        signal.signal(signal.SIGUSR1, earlier)


def test_a_block_matrix_whose_offsets_end_at_zero_is_checked_too():
    offsets = np.array([0, 50_000_000, 0], np.int32)
    matrix = sp.bsr_matrix((np.ones((0, 1, 1)), np.zeros(0, np.int32), offsets), shape=(2, 2))
    with pytest.raises(ValueError, match="malformed"):
        fastbow.TfidfTransformer().fit(matrix)


def test_values_past_the_last_offset_are_no_part_of_a_matrix():
    matrix = sp.csr_array(np.eye(2))
    matrix.data, matrix.indices = np.array([1, 1, np.nan]), np.array([0, 1, 0], np.int32)
    assert fastbow.top_k(matrix, matrix, k=1).toarray().tolist() == [[1, 0], [0, 1]]


def test_scoring_in_two_steps_keeps_to_the_threads_of_the_parts(monkeypatch):
    vectorizer = fastbow.CountVectorizer(dtype=np.int16, n_jobs=1)
    model = fastbow.TextClassifier(vectorizer).fit(["red kite", "red fox"], [0, 1])
    asked, score = [], native.linear_scores
    monkeypatch.setattr(native, "linear_scores", lambda *a: asked.append(a[-1]) or score(*a))
    assert (model.predict(["fox"]).tolist(), asked) == ([1], [1])
