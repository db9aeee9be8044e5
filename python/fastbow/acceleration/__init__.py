"""Putting fastbow behind the methods of scikit-learn's own classes."""
