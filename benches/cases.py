"""All that is measured, in the order of the report."""

from benches import classifying, similarity, vectorizing

CASES = [*vectorizing.CASES, *similarity.CASES, *classifying.CASES]
