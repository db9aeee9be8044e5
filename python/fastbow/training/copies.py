"""Finding near-copies: texts that differ only in case, spacing, punctuation, numbers or typos.

Texts are compared by their lowercased letters, or by their other characters if they have no
letters. Digits count as letters in a text whose words are mostly codes such as ``w873``.
``rust/core/src/copies/signature.rs`` says how many may differ.
"""

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.reader import AnalysisSettings, DocumentReader
from fastbow.core import native
from fastbow.core.threads import thread_count
from fastbow.core.types import Documents

#: A row for each text. Column 0 is the text's key, whose high 40 bits hash its lowercased letters
#: and whose low 24 bits hash the exact text. The other columns are sketches of its letters.
Signatures = NDArray[np.uint64]

_LOWERCASED = AnalysisSettings("char", lowercase=True)


def signatures(texts: Documents, n_jobs: int | None = None) -> Signatures:
    """What `copy_groups` needs to know of each text. It is the same in every process."""
    reader = DocumentReader(_LOWERCASED, allows_missing=True, n_jobs=n_jobs)
    return reader.run(native.signatures, texts, bytes)


def copy_groups(signatures: Signatures, n_jobs: int | None = None) -> NDArray[np.uint64]:
    """For each text, the lowest key among its near-copies, theirs, and so on.

    The order of the rows does not matter. Given only column 0, this joins just the texts that have
    the same letters.
    """
    rows = signatures[:, np.newaxis] if signatures.ndim == 1 else signatures
    return native.copy_groups(np.require(rows, requirements=["C", "A"]), thread_count(n_jobs))
