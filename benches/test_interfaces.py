"""Every public class, function and verb beside what a user would pick instead, worst ratio first.

`-k tiny`, `-k medium` and `-k huge` pick 5, 5,000 and 500,000 texts. The texts are lines of
installed packages' source, labelled by package, on which nothing in fastbow was tuned.
"""

import resource
import time
from contextlib import nullcontext
from functools import cache, partial

import fastbow
import numpy as np
import pytest
from fastbow import reference
from fastbow.core import native
from fastbow.vectorizers.analysis import document_reader

from benches.case import FASTBOW, LIBRARIES, NEWS, REFERENCE, SCIKIT_LEARN, load, same_output
from benches.interfaces.files import FILES
from benches.interfaces.own import OWN
from benches.interfaces.rows import HUGE, MEDIUM, SIZES, TINY, Inputs, method
from benches.interfaces.twins import ACCELERATED, METRICS, TWINS
from benches.processes import compile_fastbow
from tests.support import as_rows

SIZE_NAMES = dict(zip(SIZES, ("tiny", "medium", "huge"), strict=True))
#: A peer is not run on the most texts if its time on 5,000, scaled up, is over this many seconds.
PATIENCE = 20
#: Calls are repeated for this many seconds, and the quickest counts.
SECONDS_EACH = 0.06
ROWS = [*TWINS, *ACCELERATED, *METRICS, *OWN, *FILES]


def processor_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(call, seconds=SECONDS_EACH):
    """The output, and the least time on the clock and on the processor."""
    times = []
    while sum(used for _, used in times) < seconds:
        output, start, used = None, time.perf_counter(), processor_time()
        output = call()
        times.append((time.perf_counter() - start, processor_time() - used))
    return output() if callable(output) else output, np.min(times, axis=0)


@cache
def inputs(contender, size, container):
    compile_fastbow()
    return Inputs(LIBRARIES[contender], size, container)


def measured(row, contender, size):
    is_switched = row.is_accelerated and contender == FASTBOW
    given = inputs(SCIKIT_LEARN if row.is_accelerated else contender, size, row.container)
    call = given.bound(row.ours if contender == FASTBOW else row.theirs or row.ours)
    with fastbow.accelerate() if is_switched else nullcontext():
        if contender == FASTBOW and row.growth:
            # The first call of a kind may import modules.
            inputs(SCIKIT_LEARN if is_switched else FASTBOW, row.sizes[0], "list").bound(row.ours)()
        return timed(call)


@pytest.fixture(scope="module")
def record(note):
    lines = []

    def add(name, ours, theirs):
        (clock, used), ratios = ours, theirs / ours
        figures = f"{ratios[0]:8.2f}x {ratios[1]:8.2f}x {clock * 1e3:10.3f} {used * 1e3:10.3f}"
        lines.append((np.nan_to_num(ratios[0], nan=np.inf), f"{figures}  {name}"))

    yield add
    note("    clock processor   clock ms    proc. ms  (fastbow's times; nan is a skipped peer)")
    for _, line in sorted(lines):
        note(line)


def title(row, size):
    container = "" if row.container == "list" else f", {row.container}"
    return f"{SIZE_NAMES[size]}: {row.name}{container}"


@pytest.mark.parametrize(
    ("row", "size"),
    [pytest.param(r, size, id=title(r, size)) for size in SIZES for r in ROWS if size in r.sizes],
)
@pytest.mark.filterwarnings("ignore")
def test_interface(row, size, record):
    ours, our_times = measured(row, FASTBOW, size)
    if size == HUGE and row.growth:
        estimate = measured(row, SCIKIT_LEARN, MEDIUM)[1][1] * (HUGE / MEDIUM) ** row.growth
        if estimate > PATIENCE:
            record(title(row, size), our_times, np.nan)
            return
    theirs, their_times = measured(row, SCIKIT_LEARN, size)
    row.check(ours, theirs)
    record(title(row, size), our_times, their_times)


def tokens(lib, texts):
    if lib is reference:
        return partial(list, map(list, list(map(reference.CountVectorizer().analyze, texts))))
    return document_reader(fastbow.CountVectorizer()).run(native.list_terms, texts, bytes)


def token_counts(lib, texts):
    """Hashing every token into one column counts them, and makes no Python strings."""
    if lib is reference:
        return list(map(len, map(reference.CountVectorizer().analyze, texts)))
    counter = fastbow.HashingVectorizer(n_features=1, alternate_sign=False, norm=None)
    return counter.transform(texts).toarray()[:, 0]


CORE_JOBS = {
    "tokenizing into Python lists": tokens,
    "tokenizing and counting the tokens": token_counts,
    "hashing 1-2-grams": method("HashingVectorizer", "transform", ngram_range=(1, 2)),
    "counting": method("CountVectorizer", "fit_transform"),
    "tf-idf": method("TfidfVectorizer", "fit_transform"),
    "Naive Bayes scoring": lambda bayes, rows: bayes.predict_proba(rows),
    "cosine": lambda lib, few, rows: lib.cosine_similarity(few, rows),
}


@cache
def posts(contender):
    """Every fifth post of 20newsgroups, in the form that each library takes."""
    given, news = Inputs(LIBRARIES[contender], TINY, "list"), load(NEWS)
    given.texts, given.labels = news.texts()[::5], news.labels()[::5]
    given.rows = as_rows(given.rows) if contender == REFERENCE else given.rows
    given.few = given.rows[:500]
    return given


@pytest.mark.parametrize("job", CORE_JOBS)
def test_pure_python(job, record):
    calls = (posts(contender).bound(CORE_JOBS[job]) for contender in (FASTBOW, REFERENCE))
    (ours, our_times), (theirs, their_times) = (timed(call, 1.5) for call in calls)
    if isinstance(ours, list):
        assert ours == theirs
    else:
        same_output(ours, theirs)
    record(f"pure Python: {job}", our_times, their_times)
