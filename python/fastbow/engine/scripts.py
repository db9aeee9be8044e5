"""Pickles of the first release look here for what ``build_tokenizer`` gives for "unicode"."""

from fastbow.analysis.unicode_words import tokenize as tokenize
