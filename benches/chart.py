"""The README's chart."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benches.case import FASTBOW, SCIKIT_LEARN
from benches.vectorizing import CHARTED

PATH = Path("docs", "speed.svg")


def draw(measurements):
    """Returns the path, or None if the run left out some of the rows."""
    results = [measurements.get(case, {}) for case in CHARTED]
    if not all(found.keys() >= {FASTBOW, SCIKIT_LEARN} for found in results):
        return None
    ratios = [found[SCIKIT_LEARN].ratio for found in results]
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([case.name for case in CHARTED], ratios, color="#2b6cb0")
    axes.bar_label(bars, fmt="%.0f×", padding=3)
    axes.invert_yaxis()
    axes.set_title("Times as fast as scikit-learn, on two cores", loc="left")
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.tick_params(left=False, bottom=False, labelbottom=False)
    # Without these, each run would write other ids and a date.
    with rc_context({"svg.hashsalt": "fastbow", "svg.fonttype": "none"}):
        figure.savefig(
            Path(__file__).parent.parent / PATH, metadata={"Date": None, "Creator": None}
        )
    return PATH
