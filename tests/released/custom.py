"""A user's own functions and subclasses. Stored pickles name them, so they must stay here."""

import fastbow


def shout(text):
    return text.upper()


def word_lengths(text):
    return [len(word) for word in text.split()]


def word_pairs(text):
    words = text.lower().split()
    return [(word[0], len(word)) for word in words]


class OwnState:
    """The usual way to keep something out of a pickle."""

    def __getstate__(self):
        return dict(vars(self))

    def __setstate__(self, state):
        vars(self).update(state)


class OwnCounts(OwnState, fastbow.CountVectorizer):
    pass


class OwnTfidf(OwnState, fastbow.TfidfVectorizer):
    pass


class OwnHashing(OwnState, fastbow.HashingVectorizer):
    pass


class OwnTransformer(OwnState, fastbow.TfidfTransformer):
    pass


class OwnMultinomial(OwnState, fastbow.MultinomialNB):
    pass


class OwnBernoulli(OwnState, fastbow.BernoulliNB):
    pass


class OwnNeighbors(OwnState, fastbow.KNeighborsClassifier):
    pass


class OwnLanguageModel(OwnState, fastbow.LanguageModelClassifier):
    pass


class OwnTextClassifier(OwnState, fastbow.TextClassifier):
    pass


class OwnTokenizer(fastbow.TfidfVectorizer):
    def build_tokenizer(self):
        return str.split


class OwnStemmer(fastbow.CountVectorizer):
    """Its `stemmer` is its own, and `negation` is fastbow's option."""

    def __init__(self, negation=False):
        super().__init__(negation=negation)
        self.stemmer = shout

    def build_tokenizer(self):
        return lambda text: self.stemmer(text).split()


class Renamed(fastbow.TfidfVectorizer):
    pass
