"""Opening a model file for a verb that gives it text."""

from typing import Any


def text_model(path: str) -> Any:
    from fastbow.storage.decoding import ModelFile

    return takes_text(path, ModelFile(path))


def takes_text(path: str, file: Any) -> Any:
    """The file's model. One that took the data for names of files would open them."""
    model = file.model()
    if any(getattr(part, "input", "content") != "content" for part in file.estimators):
        raise ValueError(f"{path} reads files or file names, and not text, so use it from Python.")
    if any(getattr(part, "analyzer", None) == "tokens" for part in file.estimators):
        raise ValueError(f"{path} reads lists of tokens, and not text, so use it from Python.")
    readers = ("analyzer", "word_lists", "rules")
    if not any(hasattr(part, name) for part in file.estimators for name in readers):
        raise ValueError(f"{path} holds a {type(model).__name__}, which does not read text.")
    return model
