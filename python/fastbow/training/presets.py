"""Named sets of parameters that ``tune`` and the command line share.

The command reads this module as it starts, so it imports nothing heavy.
"""

from typing import Any

#: Parameters of `TfidfVectorizer`.
WEIGHTINGS: dict[str, dict[str, Any]] = {
    "counts": {"use_idf": False, "norm": None},
    "binary": {"tf_scheme": "binary", "use_idf": False, "norm": None},
    "tfidf": {},
    "log-tfidf": {"sublinear_tf": True},
    "bm25": {"tf_scheme": "bm25", "idf_scheme": "bm25"},
}
#: Parameters of `KNeighborsClassifier`.
KNN: dict[str, Any] = {"metric": "cosine", "weights": "distance"}
