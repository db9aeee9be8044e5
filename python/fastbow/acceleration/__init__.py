"""Putting fastbow behind the methods of scikit-learn's and NLTK's own classes."""

#: Those who have asked for acceleration. The libraries are patched for as long as there is one.
holders: list[object] = []
