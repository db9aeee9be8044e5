"""A Dask scheduler and two single-threaded worker processes, on loopback."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

from distributed import Client


@contextmanager
def cluster(folder):
    """Gives a client. A worker that dies is started again."""
    file = str(folder / "scheduler.json")
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1", "--nworkers", "2", "--local-directory", str(folder)]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *shared, "--scheduler-file", file],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for command in (["scheduler", "--port", "0"], worker)
    ]
    try:
        with Client(scheduler_file=file, set_as_default=False, timeout=60) as client:
            client.wait_for_workers(2, 60)
            client.run(exec, "import fastbow.jobs.training")
            yield client
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
