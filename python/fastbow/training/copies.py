"""Finding copies: texts that differ at most in letter case and in spacing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.reader import AnalysisSettings, DocumentReader
from fastbow.core import native

_WORDS = AnalysisSettings("word", r"\S+", lowercase=True)


def fingerprints(texts: Any, n_jobs: Any = None) -> NDArray[np.uint64]:
    """A hash of each text, which copies share. It is the same in every process."""
    reader = DocumentReader(_WORDS, allows_missing=True, n_jobs=n_jobs)
    return reader.run(native.fingerprints, texts, bytes)
