"""The options that fastbow adds to scikit-learn's classes, kept apart from a subclass's own names.

A subclass written for scikit-learn may have a ``stemmer`` or a ``b`` of its own. Such a name is
left to it, and fastbow's option of that name is then only what fastbow's constructor was given.
"""

import dis
import inspect
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from fastbow.sklearn_compat import internals

DEFAULTS: dict[str, Any] = {
    "n_jobs": None,
    "progress": False,
    "missing": "error",
    "prior_alpha": 0.0,
    "negation": False,
    "stemmer": None,
    "lemmatizer": None,
    "tokenizer_version": 2,
    "tf_scheme": None,
    "idf_scheme": None,
    "log_base": None,
    "k1": 1.2,
    "b": 0.75,
}
_GIVEN = "_fastbow_options"
_READS = ("LOAD_ATTR", "LOAD_METHOD")
_PLAIN_TYPES = (str, int, float, list, tuple, dict)


class HasOptions(BaseEstimator):
    """A base of the classes that add options. Each has its options' defaults as attributes."""

    #: The names of options that a user's subclass defines, assigns or reads for itself.
    _own_names: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        ours = [base for base in cls.__mro__ if base.__module__.startswith("fastbow.")]
        options = {name for name in DEFAULTS if any(name in vars(base) for base in ours)}
        if own := options.intersection(_names_of_users_classes(cls)):
            cls._own_names = frozenset(own)
            internals.drop_constraints(cls, own)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters = super().get_params(deep)
        if self._own_names and has_our_constructor(self):
            parameters |= {name: option(self, name) for name in self._own_names & parameters.keys()}
        return parameters

    def set_params(self, **params: Any) -> Self:
        if not (own := self._own_names & params.keys()):
            return super().set_params(**params)
        if has_our_constructor(self):
            given = vars(self).get(_GIVEN, {}) | {name: params.pop(name) for name in own}
            super().set_params(**params)
        else:
            # Only the subclass's constructor knows which of its parameters it passes on.
            super().set_params(**params)
            given = vars(type(self)(**self.get_params(deep=False))).get(_GIVEN, {})
        setattr(self, _GIVEN, given)
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {_GIVEN: {}} | state if self._own_names else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self._own_names and _GIVEN not in state:
            # The release that stored it took every such attribute for its option.
            found = {name: getattr(self, name, None) for name in self._own_names}
            setattr(self, _GIVEN, {k: v for k, v in found.items() if isinstance(v, _PLAIN_TYPES)})


def option(estimator: Any, name: str) -> Any:
    """A parameter's value. scikit-learn's own estimators have each of fastbow's at its default."""
    if isinstance(estimator, HasOptions):
        if name in estimator._own_names:
            return vars(estimator).get(_GIVEN, {}).get(name, DEFAULTS[name])
    elif name in DEFAULTS:
        return DEFAULTS[name]
    return getattr(estimator, name)


def own_names(estimator: Any) -> frozenset[str]:
    """The names of options that the estimator's class keeps for itself."""
    return getattr(estimator, "_own_names", frozenset())


def options_are_attributes(estimator: Any) -> bool:
    return isinstance(estimator, HasOptions) and not estimator._own_names


def has_our_constructor(estimator: Any) -> bool:
    return bool(type(estimator).__init__.__module__.startswith("fastbow."))


def store_parameters(arguments: dict[str, Any]) -> None:
    """A constructor only stores its arguments, so it may just pass its ``locals()`` here."""
    estimator = arguments["self"]
    own = own_names(estimator)
    for name, value in arguments.items():
        found = inspect.getattr_static(estimator, name) if name in own else None
        is_taken = found is not None and found is not DEFAULTS[name]
        if name != "self" and not is_taken:
            setattr(estimator, name, value)
    if own:
        setattr(estimator, _GIVEN, {name: arguments[name] for name in own & arguments.keys()})


def _names_of_users_classes(cls: type) -> Iterator[str]:
    for base in cls.__mro__:
        if not base.__module__.startswith(("fastbow.", "sklearn.", "builtins")):
            yield from (*vars(base), *vars(base).get("__annotations__", ()))
            for value in vars(base).values():
                if inspect.isfunction(value) and inspect.isfunction(inner := inspect.unwrap(value)):
                    yield from _attributes_in(inner.__code__)


def _attributes_in(code: CodeType) -> Iterator[str]:
    """The attributes that a method may assign, and those that it reads from ``self``."""
    for before, each in pairwise(dis.get_instructions(code)):
        # From Python 3.13, one instruction may load two variables.
        loaded = before.argval[-1:] if isinstance(before.argval, tuple) else (before.argval,)
        is_of_self = "LOAD_" in before.opname and loaded == code.co_varnames[:1]
        if each.opname == "STORE_ATTR" or (each.opname in _READS and is_of_self):
            yield each.argval
    if {"setattr", "vars", "__dict__"}.intersection(code.co_names):
        # It may store any argument, string or keyword by name.
        keywords = (name for each in code.co_consts if isinstance(each, tuple) for name in each)
        yield from (*code.co_varnames, *filter(_is_name, (*code.co_consts, *keywords)))


def _is_name(constant: Any) -> bool:
    return isinstance(constant, str)
