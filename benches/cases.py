"""All that is measured, in the order of the report."""

from benches import similarity, vectorizing

CASES = [*vectorizing.CASES, *similarity.CASES]
