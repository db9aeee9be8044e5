"""All that is measured, in the order of the report."""

from benches import accelerating, classifying, linear, similarity, small, vectorizing, workflows

CASES = [
    *vectorizing.CASES,
    *small.CASES,
    *similarity.CASES,
    *classifying.CASES,
    *linear.CASES,
    *accelerating.CASES,
    *workflows.CASES,
]
