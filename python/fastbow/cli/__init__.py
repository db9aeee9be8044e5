"""The ``fastbow`` command. Each verb imports what it needs, so that ``--help`` is quick."""

from fastbow.cli import index_verb, model_verbs, run_verb, search_verb, table_verbs, training_verbs
from fastbow.cli.command import main

# Importing a module of verbs adds them to `main`.
__all__ = [
    "index_verb",
    "main",
    "model_verbs",
    "run_verb",
    "search_verb",
    "table_verbs",
    "training_verbs",
]
