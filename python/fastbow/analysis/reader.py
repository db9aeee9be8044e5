"""The settings that decide a text's terms, and the reader that takes documents through them."""

import re
from collections.abc import Callable, Hashable, Iterable, Sized
from dataclasses import dataclass, replace
from functools import lru_cache, wraps
from itertools import count
from typing import Any, ParamSpec, Self, TypeVar

import numpy as np

from fastbow.analysis import containers
from fastbow.analysis.characters import alphabet
from fastbow.analysis.patterns import native_pattern
from fastbow.analysis.word_forms import Cues, Rewrite, SpelledCue, WordForms
from fastbow.core import native
from fastbow.core.threads import Report, progress_bar, thread_count
from fastbow.core.types import Attributes, Documents
from fastbow.core.values import memoized, without_memoized

T = TypeVar("T")
P = ParamSpec("P")

#: Documents as `document_source.rs` reads them.
DocumentSource = tuple[
    Iterable[object],
    bool,  # whether those items are capsules with Arrow streams, and not documents
    Callable[[object, int], object],  # converts an item that is not ready; None is an empty row
    Callable[[Hashable], bytes],  # encodes a token that is not a string
    Rewrite | None,
    int,  # threads
    Report | None,
]


@dataclass(frozen=True)
class AnalysisSettings:
    """What the core does to a document. By default it takes ready tokens as they are.

    `bindings/src/analyzer.rs` reads the fields and properties by name. A new field needs a default,
    which is what stored settings get.
    """

    #: "word", "standard", "unicode", "field", "char", "char_wb", "tokens" or "unicode 1".
    unit: str = "tokens"
    #: For "word", a token pattern that is native. For "field", the separator.
    pattern: str | None = None
    ngram_range: tuple[int, int] = (1, 1)
    stop_words: frozenset[str] = frozenset()
    lowercase: bool = False
    strip_accents: str | None = None
    negation: Cues | None = None
    forms: WordForms | None = None

    @property
    def has_lemmas(self) -> bool:
        return self.forms is not None and self.forms.lemmatizer is not None

    @property
    def alphabet(self) -> native.Alphabet:
        return alphabet(self.lowercase, self.strip_accents, self.unit == "standard")

    @property
    def matcher(self) -> native.Pattern | None:
        return None if self.unit != "word" or self.pattern is None else native_pattern(self.pattern)

    @property
    def spelled_cues(self) -> list[SpelledCue] | None:
        return self.negation.spelled(self.lowercase, self.strip_accents) if self.negation else None

    def analyzer(self) -> native.Analyzer:
        # The core calls back for word forms, so it need only know whether lemmas are among them.
        return _native_analyzer(replace(self, forms=None) if self.forms else self, self.has_lemmas)

    @classmethod
    def from_state(cls, state: Attributes) -> Self:
        cues, forms = state["negation"], state["forms"]
        return replace(
            cls(**state),
            stop_words=frozenset(state["stop_words"]),
            negation=cues and Cues(**cues),
            forms=forms and WordForms(**forms),
        )


_native_analyzer = lru_cache(maxsize=64)(native.Analyzer)


class DocumentError(ValueError, TypeError):
    """A document is missing, or is not of the kind that the analyzer reads."""


class MissingDocumentError(DocumentError):
    """Its arguments are the document and its row."""

    advice = 'pass missing="empty"'

    def __str__(self) -> str:
        document, row = self.args
        shown = "np.nan" if isinstance(document, float) else repr(document)
        return (
            f"{shown} is an invalid document, expected byte or unicode string. "
            f"The value in row {row} is missing; {self.advice} to read it as an empty row."
        )


@dataclass(frozen=True)
class DocumentReader:
    """Takes documents through an optional step in Python, and then through the native analyzer."""

    settings: AnalysisSettings
    decode: Callable[[bytes], str] = bytes.decode
    #: The stages of analysis that come before ``settings`` and must run in Python.
    prepare: Callable[[object], object] | None = None
    #: Whether documents may be any objects, which ``prepare`` knows how to read.
    reads_objects: bool = False
    #: Whether a document of any kind is its own list of tokens, as after an identity function.
    iterates_anything: bool = False
    #: Whether tokens may be any objects, which they may if each is a term by itself.
    allows_objects: bool = False
    allows_missing: bool = False
    progress: bool = False
    n_jobs: int | None = None
    #: Whether errors name the row and give advice. If not, they are what plain Python would raise.
    explains: bool = True

    __getstate__ = without_memoized

    @memoized
    def analyzer(self) -> native.Analyzer:
        return self.settings.analyzer()

    @property
    def reads_tokens(self) -> bool:
        return self.settings.unit == "tokens"

    @property
    def reads_plain_text(self) -> bool:
        """Whether the core does all of the analysis, starting from strings."""
        return self.prepare is None and not self.reads_tokens

    @property
    def most_words(self) -> int | None:
        """The most words in a term, if words are known never to hold a space."""
        unit, pattern = self.settings.unit, self.settings.pattern
        if unit not in ("word", "standard", "unicode", "unicode 1") or self.settings.has_lemmas:
            return None
        pairs = AnalysisSettings(unit, pattern, (1, 2)).analyzer()
        return self.settings.ngram_range[1] if pairs.chain_separator or pattern == r"\S+" else None

    def run(
        self,
        native_pass: Callable[..., T],
        documents: Documents,
        encode_other: Callable[[Any], bytes],
        *arguments: object,
    ) -> T:
        """Call ``native_pass`` with the analyzer, a `DocumentSource`, and ``arguments``."""
        column = items = documents
        streams = None
        if not isinstance(documents, list):
            takes_rows = self.reads_objects or (self.prepare is None and self.reads_tokens)
            column = containers.one_column(documents, rows_may_be_documents=takes_rows)
            streams = containers.arrow_streams(column) if self.reads_plain_text else None
            items = containers.python_objects(column) if streams is None else streams
        if (prepare := self.prepare) is not None:
            # Unlike `map`, a generator does not take a function's StopIteration for the end.
            items = (
                map(self._prepared, items, count())
                if self.explains
                else (prepare(item) for item in items)
            )
        encode = encode_other if self.allows_objects else _refuse_token
        threads, forms = self.threads_for(documents), self.settings.forms
        rewrite = forms and forms.rewriter()
        source = (items, streams is not None, self._converted, encode, rewrite, threads)
        if not self.progress:
            return native_pass(self.analyzer, (*source, None), *arguments)
        with progress_bar(True, len(column) if isinstance(column, Sized) else None, "doc") as bar:
            return native_pass(self.analyzer, (*source, bar), *arguments)

    def threads_for(self, documents: Documents) -> int:
        """One thread reads a whole document, so for a single one the cores need not be counted."""
        is_single = self.n_jobs is None and isinstance(documents, list) and len(documents) == 1
        return 1 if is_single else thread_count(self.n_jobs)

    def text_of(self, document: object, row: int) -> str:
        """One plain document as a string, for a step that runs in Python."""
        return document if isinstance(document, str) else self._converted(document, row) or ""

    def _prepared(self, document: object, row: int) -> object:
        assert self.prepare is not None
        if self.allows_missing and containers.is_missing(document):
            return None
        try:
            prepared = self.prepare(document)
        except Exception as error:
            # The user's own function may well accept None or a list, so it is tried first.
            if containers.is_missing(document):
                raise MissingDocumentError(document, row) from error
            if not self.reads_objects and not isinstance(document, str | bytes):
                raise _not_text(document, row) from error
            if isinstance(error, StopIteration):
                # Left as it is, this error would look like the end of the documents.
                raise RuntimeError(f"A function raised StopIteration on row {row}.") from error
            _name_row(error, row)
            raise
        if prepared is None:
            if document is None:
                raise MissingDocumentError(document, row)
            raise DocumentError(
                f"A preprocessor, tokenizer or analyzer returned None on row {row}."
            )
        return prepared

    def _converted(self, document: object, row: int) -> Any:
        if not self.explains:
            return self._converted_plainly(document)
        if containers.is_missing(document):
            if self.allows_missing:
                return None
            raise MissingDocumentError(document, row)
        if self.reads_tokens:
            is_text = isinstance(document, str | bytes)
            if self.iterates_anything and isinstance(document, bytes):
                return self._decoded(document, row)
            # What a user's function returns is iterated, whatever it is, as in scikit-learn.
            is_given = self.prepare is not None or self.iterates_anything
            if is_given or (isinstance(document, Iterable) and not is_text):
                return document
            raise _wrong_type(document, row, 'analyzer="tokens" expects a list of tokens')
        if not isinstance(document, bytes):
            raise _not_text(document, row)
        return self._decoded(document, row)

    def _converted_plainly(self, document: Any) -> object:
        if self.prepare is None and isinstance(document, bytes):
            document = self.decode(document)
        if self.prepare is None and document is np.nan:
            raise ValueError("np.nan is an invalid document, expected byte or unicode string.")
        if self.reads_tokens:
            return iter(document)
        # Whatever is not text gets the error that a token pattern would give it.
        re.match("", document)
        return document

    def _decoded(self, document: bytes, row: int) -> str:
        try:
            return self.decode(document)
        except UnicodeError as error:
            _name_row(error, row)
            raise


def advises_on_missing(advice: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """For a method of an estimator that has no ``missing`` parameter, but whose vectorizer has."""

    def decorate(method: Callable[P, T]) -> Callable[P, T]:
        @wraps(method)
        def advising(*arguments: P.args, **keywords: P.kwargs) -> T:
            try:
                return method(*arguments, **keywords)
            except MissingDocumentError as error:
                error.advice = advice
                raise

        return advising

    return decorate


def _not_text(document: object, row: int) -> DocumentError:
    hint = '; for lists of tokens, pass analyzer="tokens"' if isinstance(document, Iterable) else ""
    return _wrong_type(document, row, f"str or bytes was expected{hint}")


def _wrong_type(document: object, row: int, expected: str) -> DocumentError:
    kind = type(document).__name__
    return DocumentError(f"The document in row {row} is of type {kind}, but {expected}.")


def _name_row(error: Exception, row: int) -> None:
    if isinstance(error, UnicodeDecodeError):
        error.reason += f", in the document in row {row}; see encoding and decode_error"
    else:
        error.add_note(f"This happened in the document in row {row}.")


def _refuse_token(token: object) -> bytes:
    raise DocumentError(f"Tokens must be strings, not {type(token).__name__}.")
