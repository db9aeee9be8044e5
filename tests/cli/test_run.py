"""`fastbow run` runs a program as Python would, but accelerated."""

import re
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


LOADED = "import sys; {}; print(*{{name.partition('.')[0] for name in sys.modules}})"


@pytest.mark.parametrize("code", ["pass", "import numpy", "import sklearn.svm"])
def test_it_imports_no_library_that_the_program_does_not(tmp_path, code):
    (tmp_path / "p.py").write_text(LOADED.format(code))
    plain, ours = run(tmp_path, "p.py"), run(tmp_path, "-m", "fastbow", "run", "p.py")
    added = set(ours.stdout.split()) - set(plain.stdout.split())
    assert added - sys.stdlib_module_names == {"fastbow"}


def test_a_call_imports_no_more_of_scikit_learn_and_the_environment_can_still_be_set(tmp_path):
    (tmp_path / "p.py").write_text(
        "import os, sys; os.environ['OMP_NUM_THREADS'] = '1'\n"
        "from sklearn.feature_extraction.text import TfidfVectorizer\n"
        "from sklearn.naive_bayes import MultinomialNB\n"
        "rows = TfidfVectorizer().fit_transform([f'w{n} w{n % 7}' for n in range(3000)])\n"
        "MultinomialNB().fit(rows, [0, 1] * 1500).predict(rows)\n"
        "import threadpoolctl\n"
        "pools = threadpoolctl.threadpool_info()\n"
        "print({pool['num_threads'] for pool in pools if pool['user_api'] == 'openmp'})\n"
        "print(sorted({name.split('.')[1] for name in sys.modules if name[:8] == 'sklearn.'}))\n"
        "print(type(sys.modules['sklearn.naive_bayes'].__spec__.loader))\n"
    )
    ours = run(tmp_path, "-m", "fastbow", "run", "--report", "p.py")
    assert ours.stdout == run(tmp_path, "p.py").stdout
    assert re.search("MultinomialNB.fit +fastbow", ours.stderr)


def test_the_report_gives_the_share_and_names_other_steps(tmp_path):
    (tmp_path / "p.py").write_text("import sklearn.svm")
    done = run(tmp_path, "-m", "fastbow", "run", "--report", "p.py")
    assert "Accelerated calls took 0% of this run's" in done.stderr
    assert re.search(r"importing sklearn +[\d.]+ +\d+%", done.stderr)


def test_an_interrupt_ends_it_as_it_ends_python(tmp_path):
    (program := tmp_path / "p.py").write_text("raise KeyboardInterrupt")
    ours, plain = run(tmp_path, "-m", "fastbow", "run", program), run(tmp_path, program)
    assert (ours.returncode, ours.stderr) == (plain.returncode, plain.stderr)
