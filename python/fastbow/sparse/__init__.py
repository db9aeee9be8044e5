"""Sparse matrices in the form that the core reads, and searches among their rows."""
