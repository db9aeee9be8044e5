"""Progress bars, which go to standard error."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Report = Callable[[int], object]

_SILENT = nullcontext(None)


def progress_bar(
    is_shown: bool, total: int | None, unit: str
) -> AbstractContextManager[Report | None]:
    """Gives a function to call with each number of steps done, or None if no bar is shown."""
    return _shown(total, unit) if is_shown else _SILENT


@contextmanager
def _shown(total: int | None, unit: str) -> Iterator[Report]:
    from tqdm.auto import tqdm

    with tqdm(total=total, unit=unit) as bar:
        yield bar.update
