"""What the docs site needs beyond MkDocs and mkdocstrings. `mkdocs.yml` loads this file."""

import inspect
import re
import textwrap
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import griffe
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
#: The files at the top of the repository that are pages too, with their names on the site.
TOP_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "LICENSE": "license.md",
}
PUBLIC_MODULES = [
    "fastbow",
    "fastbow.corpus",
    "fastbow.metrics",
    "fastbow.reference",
    "fastbow.reference.metrics",
]

_ROLE = re.compile(r":(?:class|func|meth|attr):`(~?)([\w.]+)`")
_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*?)(?: : (.*))?$((?:\n    .*)*)", re.MULTILINE)
_EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


def on_files(files, config):
    for source, name in TOP_PAGES.items():
        content = (ROOT / source).read_text("utf-8").replace("](docs/", "](")
        if source == "LICENSE":
            content = f"# Licence\n\n```text\n{content}```\n"
        files.append(File.generated(config, name, content=content))


def on_page_markdown(markdown, **_):
    """Point links to the files at the top of the repository at their pages."""
    for source, name in TOP_PAGES.items():
        markdown = re.sub(rf"\]\((\.\./)?{re.escape(source)}", f"]({name}", markdown)
    return markdown


def on_post_build(config):
    """Fail if a public name has no entry, or if a docstring's markup was left unconverted."""
    html = "".join(page.read_text("utf-8") for page in Path(config.site_dir).glob("api/*.html"))
    names = [f"{path}.{name}" for path in PUBLIC_MODULES for name in import_module(path).__all__]
    if missing := [name for name in names if f'id="{name}"' not in html]:
        raise PluginError(f"The API reference lacks {', '.join(missing)}.")
    if role := re.search(r":\w+:<code>.*?</code>", html):
        raise PluginError(f"The API reference cannot show {role[0]}.")


class Docstrings(griffe.Extension):
    """Turns NumPy-style docstrings and their Sphinx roles into Markdown."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            text = _ROLE.sub(lambda role: _link(role, obj.path), obj.docstring.value)
            summary, *sections = _HEADING.split(text)
            parts = [summary, *map(_section, sections[::2], sections[1::2])]
            obj.docstring.value = _EXAMPLE.sub(r"```pycon\n\g<0>\n```", "\n\n".join(parts))

    def on_function_instance(self, *, func, **_):
        """Show the options that a constructor takes as `**options`, which its signature lists."""
        if func.name == "__init__" and "options" in func.parameters:
            del func.parameters["options"]
            for name, each in inspect.signature(resolve_name(func.parent.path)).parameters.items():
                if name not in func.parameters:
                    kind = griffe.ParameterKind.keyword_only
                    func.parameters.add(
                        griffe.Parameter(name, kind=kind, default=repr(each.default))
                    )

    def on_attribute_instance(self, *, attr, agent, **_):
        """Take the `#:` comment above an attribute as its docstring, and hide how it is set."""
        above = "\n".join(agent.code.splitlines()[: attr.lineno - 1])
        if not attr.docstring and (comment := re.search(r"(\n *#:.*)+\Z", above)):
            text = textwrap.dedent(re.sub(r" *#:", "", comment[0]))
            attr.docstring = griffe.Docstring(text, parent=attr)
        if attr.parent.is_class:
            attr.value = None

    def on_class_members(self, *, cls, **_):
        """Leave out attributes that only repeat the class's parameters or its docstring."""
        is_dataclass = any("dataclass" in str(decorator.value) for decorator in cls.decorators)
        if is_dataclass or "NamedTuple" in map(str, cls.bases) or cls.name == "Shards":
            return
        for name, member in list(cls.members.items()):
            if member.is_attribute and not member.docstring and "property" not in member.labels:
                cls.del_member(name)


def _section(heading, body):
    """Show a section's entries as they are written.

    griffe's NumPy parser is not used, because it gives every name in `C, tol` the first's default.
    """

    def definition(entry):
        names, kind, description = entry.groups()
        term = f"**`{names}`** : `{kind}`" if kind else f"**`{names}`**"
        return f"{term}\n:   {description.strip()}\n" if description else f"{term}\n"

    has_entries = heading in ("Parameters", "Attributes", "Returns", "Yields", "Raises")
    return f"**{heading}**\n\n{_ENTRY.sub(definition, body) if has_entries else body}"


def _link(role, written_in):
    """A short name is looked up in the docstring's own package, and then in `fastbow`."""
    is_short, target = role.groups()
    label = f"`{target.rpartition('.')[2] if is_short else target}`"
    if target.startswith("sklearn."):
        return label
    if not target.startswith("fastbow."):
        # The jobs are public under `fastbow.corpus`.
        package = ".".join(written_in.split(".")[:2]).replace(".jobs", ".corpus")
        is_own = package in PUBLIC_MODULES and hasattr(import_module(package), target.split(".")[0])
        target = f"{package if is_own else 'fastbow'}.{target}"
    return f"[{label}][{target}]"
