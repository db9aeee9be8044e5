"""The ``fastbow`` command. Each verb imports what it needs, so that ``--help`` is quick."""

from fastbow.cli import model_verbs, similarity_verbs, training_verbs
from fastbow.cli.command import main

# Importing a module of verbs adds them to `main`.
__all__ = ["main", "model_verbs", "similarity_verbs", "training_verbs"]
