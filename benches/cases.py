"""All that is measured, in the order of the report."""

from benches import classifying, linear, similarity, small, vectorizing, workflows

CASES = [
    *vectorizing.CASES,
    *small.CASES,
    *similarity.CASES,
    *classifying.CASES,
    *linear.CASES,
    *workflows.CASES,
]
