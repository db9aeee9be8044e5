"""The ``fastbow`` command. Each verb imports what it needs, so that ``--help`` is quick."""

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fastbow")
def main() -> None:
    """Bag-of-words text tools with a Rust core.

    \b
    Example:
      fastbow demo
    """


@main.command()
def demo() -> None:
    """Race scikit-learn and pure Python on the standard library's source.

    \b
    Example:
      fastbow demo
    """
    from fastbow.cli.demo import run

    run()
