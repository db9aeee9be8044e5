"""`fastbow run` runs a program as Python would, but accelerated."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
import atexit, os, pickle, signal, sys
import pandas, beside
from sklearn.feature_extraction.text import TfidfVectorizer

class Mine(TfidfVectorizer):
    pass

if __name__ == "__main__":
    atexit.register(lambda: pickle.loads(pickle.dumps(Mine().fit(["red kite"]))))
    os.chdir("..")
    is_as_usual = os.path.exists(__file__) and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    print(sys.argv[1:], is_as_usual)
    if "fail" in sys.argv:
        raise ValueError("the program's own")
    sys.exit(3)
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "beside.py").write_text("")
    return tmp_path


def run(folder, *arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("target", [["-m", "program"], ["program.py"]])
def test_arguments_and_status_are_the_programs(folder, target):
    done = run(folder, "-m", "fastbow", "run", "--report", *target, "--report", "-m", "-h", "--")
    assert (done.returncode, done.stdout) == (3, "['--report', '-m', '-h', '--'] True\n")
    assert "TfidfVectorizer.fit  fastbow" in done.stderr
    assert "Error" not in done.stderr


def test_an_error_looks_as_it_does_in_python(folder):
    arguments = folder / "program.py", "fail"
    ours, plain = run(folder.parent, "-m", "fastbow", "run", *arguments), run(folder, *arguments)
    assert (ours.returncode, ours.stdout, ours.stderr) == (1, plain.stdout, plain.stderr)


@pytest.mark.parametrize("target", [["-m", "absent"], ["absent.py"]])
def test_a_program_that_is_not_there(folder, target):
    done = run(folder, "-m", "fastbow", "run", *target)
    assert done.returncode == 2
    assert "There is no" in done.stderr
