"""Store what the installed fastbow writes, with its answers, for later releases to be tested on.

`make record-release FOLDER=tests/data/release-2` runs this on the release that the Makefile names,
once with the oldest packages and once with the current ones. Each run adds an archive to the
folder, named after the version of scikit-learn. A file that exists is never written again.

To pin a new version of a format before its release, run this module on the checkout in the same
two ways, as was done for `tests/data/version-3`.

An archive holds `NAME.fastbow`, `NAME.pickle`, `shards/NAME/` and `answers.json`.
"""

import argparse
import contextlib
import gzip
import io
import json
import pickle
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import fastbow
import numpy as np
import sklearn

from tests.released import shards
from tests.released.answers import STAGES, assert_answers, plain, questions_for
from tests.released.samples import samples

SINGLE_PRECISION, DOUBLE_PRECISION = 1e-5, 1e-10


def answers_of(value):
    """The answer to each question that applies to the value."""
    answers = {}
    for name, question in questions_for(value).items():
        with contextlib.suppress(AttributeError, ValueError):
            answers[name] = plain(question(value))
    return answers


def has_tie(answers):
    """The last bit of a logarithm depends on the processor, and would decide a tie."""
    rankings = []
    if "predict" in answers and not answers.get("multilabel_", False):
        for name in answers.keys() & {"confidences", "predict_proba", "decision_function"}:
            rankings += [np.sort(np.atleast_1d(row))[-2:] for row in answers[name]["values"]]
    if "search" in answers:
        rankings += [np.sort(row["values"]) for row in answers["search"][1]]
    return any((np.diff(scores) < 1e-6).any() for scores in rankings)


def store(value, path):
    if path.suffix == ".fastbow":
        fastbow.save(value, path)
        return fastbow.load(path)
    path.write_bytes(pickle.dumps(value))
    return pickle.loads(path.read_bytes())


def record(sample, root):
    """Storing may change an object, so every file and every set of answers gets a new one."""
    stages = {stage: answers_of(STAGES[stage](sample.make())) for stage in sample.stages}
    if any(map(has_tie, stages.values())):
        raise ValueError("Two scores tie.")
    if any(len(answers) < 2 for answers in stages.values()):
        raise ValueError("It answers no question.")
    tolerance = SINGLE_PRECISION if "float32" in sample.name else DOUBLE_PRECISION
    parameters = getattr(value := sample.make(), "get_params", None)
    is_ours = parameters and type(value).__module__.startswith("fastbow.")
    for suffix in sample.formats:
        path = root / f"{sample.name}.{suffix}"
        store(sample.make(), path)
        for stage, answers in stages.items():
            assert_answers(STAGES[stage](store(sample.make(), path)), answers, tolerance)
    return {
        "formats": sample.formats,
        "tolerance": tolerance,
        "parameters": plain(parameters(deep=False)) if is_ours else {},
        "stages": stages,
    }


def record_all(root):
    recorded = {}
    for sample in samples():
        try:
            if sample.name in recorded:
                raise ValueError("Another sample has this name.")
            recorded[sample.name] = record(sample, root)
        except Exception as error:
            error.add_note(f"The sample is {sample.name}.")
            raise
    with tempfile.TemporaryDirectory() as inputs, contextlib.chdir(inputs):
        folders = shards.write_folders(root / "shards")
    folders = {name: answers_of(folder) for name, folder in folders.items()}
    unfinished = answers_of(shards.resumable_job(root / "shards" / shards.UNFINISHED))
    shards.interrupt(root / "shards" / shards.UNFINISHED)
    with contextlib.chdir(root):
        Path("shards.pickle").write_bytes(pickle.dumps(fastbow.corpus.Shards("shards/several")))
    answers = {"samples": recorded, "shards": folders, "resumed shards": unfinished}
    (root / "answers.json").write_text(json.dumps(answers))


def pack(root):
    """The archive names no user, time or folder of this machine."""
    local = [str(path).encode() for path in (root, Path.cwd(), sys.prefix, tempfile.gettempdir())]
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        paths = (path for path in root.rglob("*") if path.is_file())
        for path in sorted(paths, key=lambda path: (path.suffix, path)):
            contents = path.read_bytes()
            if any(folder in contents for folder in local):
                raise ValueError(f"{path.name} names a folder of this machine.")
            entry = tarfile.TarInfo(path.relative_to(root).as_posix())
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return gzip.compress(packed.getvalue(), mtime=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    version = ".".join(sklearn.__version__.split(".")[:2])
    if (archive := folder / f"scikit-learn-{version}.tar.gz").exists():
        parser.error(f"{archive} exists, and what a release stored is never written again.")
    # Many samples use options that scikit-learn warns about.
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as root:
        record_all(Path(root))
        archive.write_bytes(pack(Path(root)))


if __name__ == "__main__":
    main()
