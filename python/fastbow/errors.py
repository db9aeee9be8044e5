"""Errors and warnings that name parameters as data, so that each interface can spell them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Parameter:
    """A parameter that a message names and, if the message advises one, its value."""

    name: str
    #: An ellipsis stands for a value that the user must choose. None names the parameter alone.
    value: object = None

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        return f"{self.name}={'...' if self.value is ... else repr(self.value)}"


#: The pieces of a message, in order.
Message = tuple[str | Parameter, ...]


class NamesParameters(Exception):
    """Its arguments are the pieces of its message. The command line spells parameters as flags."""

    def __str__(self) -> str:
        return spelled(self.args, str)


class ParameterError(NamesParameters, ValueError):
    """A ``ValueError`` whose message names parameters."""


class ParameterWarning(NamesParameters, UserWarning):
    """A warning whose message names parameters."""


def message_of(error: BaseException) -> Message:
    """The pieces of any error's message, for use in another message."""
    return error.args if isinstance(error, NamesParameters) else (str(error),)


def renamed(message: Message, names: Mapping[str, str]) -> Message:
    """The message with other names for some parameters."""
    return tuple(
        replace(p, name=names.get(p.name, p.name)) if isinstance(p, Parameter) else p
        for p in message
    )


@contextmanager
def renaming(names: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except NamesParameters as error:
        error.args = renamed(error.args, names)
        raise


def spelled(message: Message, spell: Callable[[Parameter], str]) -> str:
    return "".join(spell(piece) if isinstance(piece, Parameter) else piece for piece in message)


class NotNativeError(Exception):
    """The original library must do this work. The message says why."""
