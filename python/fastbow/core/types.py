"""The types of the arrays, matrices and documents that pass between fastbow's parts."""

from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.integer[Any]]
#: An array whose dtype the user chose, such as one of labels or of a matrix's values.
Array = NDArray[Any]
Label = Hashable
if TYPE_CHECKING:
    import scipy.sparse as sp

    #: A CSR matrix of either of SciPy's two classes.
    Csr: TypeAlias = sp.csr_array | sp.csr_matrix
    #: Rows as scikit-learn's estimators take them: a sparse matrix, or anything like an array.
    MatrixLike: TypeAlias = sp.sparray | sp.spmatrix | ArrayLike
else:
    # No annotation is worth the time that importing SciPy takes.
    Csr = MatrixLike = object
#: Texts, bytes, files or lists of tokens, in a list, a column or a table.
Documents = Iterable[Any]


class Texts(Protocol):
    """Documents in memory, such as a list."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[object]: ...

    def __getitem__(self, rows: slice, /) -> "Texts": ...


#: A label for each text, or a collection of labels for each, or a 0/1 matrix.
LabelsLike = Iterable[Any]
#: Values by name: an estimator's parameters, or the plain data that is stored of something.
Attributes = dict[str, Any]
