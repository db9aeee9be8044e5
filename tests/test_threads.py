"""The default number of threads follows the user's limits, and not Dask's leftovers."""

import os
import subprocess
import sys
import threading

import fastbow
import pytest
from fastbow.core.threads import thread_count
from fastbow.corpus import prefetching

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(thread_count(-1) < 2, reason="One core cannot show a limit."),
]

WITH_A_CLIENT = """
import os

def threads():
    from fastbow.core.threads import thread_count
    return thread_count(None)

if __name__ == "__main__":
    {before}
    from distributed import Client
    from joblib import Parallel, delayed
    with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
        print(threads(), client.submit(threads).result())
    print(threads(), max(Parallel(2)(delayed(threads)() for _ in range(2))))
"""

WITH_LIMITS = """
from fastbow import TfidfVectorizer
from fastbow.core.threads import thread_count
from threadpoolctl import threadpool_limits

with threadpool_limits(1):
    print(thread_count(None), thread_count(2))
print(thread_count(None))
with threadpool_limits(1, user_api="blas"):
    print(thread_count(None))
"""


def numbers_from(script, folder, **given):
    (path := folder / "script.py").write_text(script)
    environment = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"} | given
    return list(map(int, subprocess.check_output([sys.executable, path], env=environment).split()))


@pytest.mark.slow
@pytest.mark.parametrize("before", ["pass", "threads()"])
def test_a_local_dask_cluster_limits_only_workers(before, tmp_path):
    found = numbers_from(WITH_A_CLIENT.format(before=before), tmp_path)
    assert found == [thread_count(-1), 1, thread_count(-1), 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "given"),
    [
        ("os.environ['OMP_NUM_THREADS'] = '1'", {}),
        pytest.param(
            "pass",
            {"MALLOC_TRIM_THRESHOLD_": "65536", "OMP_NUM_THREADS": "1"},
            marks=pytest.mark.skipif(
                sys.platform != "linux", reason="only /proc tells it from Dask's"
            ),
        ),
    ],
)
def test_a_users_limit_outlasts_a_dask_cluster(before, given, tmp_path):
    assert numbers_from(WITH_A_CLIENT.format(before=before), tmp_path, **given) == [1] * 4


@pytest.mark.slow
def test_threadpool_limits_are_obeyed_and_undone(tmp_path):
    assert numbers_from(WITH_LIMITS, tmp_path) == [1, 2, thread_count(-1), thread_count(-1)]


def test_closing_an_abandoned_reader_on_another_thread_does_not_wait_for_its_work():
    may_end, ended = threading.Event(), []

    def work(item):
        # The limit only ends the test if closing does wait.
        ended.append(item == 0 or may_end.wait(30))

    results = prefetching.mapped(work, range(2), 1)
    next(results)
    closer = threading.Thread(target=results.close)
    closer.start()
    closer.join()
    assert ended == [True]
    may_end.set()


def test_a_failed_write_leaves_no_thread_that_reads(tmp_path, monkeypatch):
    def fail(self, tables):
        next(tables)
        raise OSError("full")

    monkeypatch.setattr("fastbow.corpus.writing.TableWriter.write_all", fail)
    (path := tmp_path / "a.csv").write_text("text\nplum\n")
    model, before = fastbow.TextClassifier().fit(["plum", "lime"], [0, 1]), threading.enumerate()
    # The traceback that is kept here holds every frame, and so every generator.
    with pytest.raises(OSError, match="full") as caught:
        fastbow.corpus.predict(model, fastbow.corpus.read(path), tmp_path / "b.csv")
    assert caught.tb is not None
    assert set(threading.enumerate()) <= set(before)
