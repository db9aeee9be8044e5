"""The names, signatures and flags that programs depend on, and the changes that would break one."""

import inspect
import json
import tempfile
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from inspect import Parameter
from pathlib import Path

import click
import fastbow
from fastbow import corpus, metrics
from fastbow.cli import main
from sklearn.base import BaseEstimator

from tests.released.answers import inputs_for
from tests.released.texts import LABELS, TEXTS

MODULES = (
    "fastbow",
    "fastbow.corpus",
    "fastbow.metrics",
    "fastbow.reference",
    "fastbow.reference.metrics",
)
_PROTOCOLS = {"__add__", "__radd__", "__iter__", "__len__", "__getitem__", "_repr_html_"}
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


@cache
def returned():
    """One of each kind of result. Their classes have no public path, so they may move."""
    model = fastbow.tune(TEXTS * 2, LABELS * 2, cv=2, progress=False)
    simple = fastbow.TextClassifier().fit(TEXTS, LABELS)
    report = metrics.evaluate(LABELS, LABELS[::-1], TEXTS, [0.5] * len(TEXTS))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "texts.txt").write_text("\n".join(TEXTS), "utf-8")
        data = corpus.read(Path(folder, "texts.txt"))
        [batch, *_], shards = data.batches(), corpus.vectorize(data, Path(folder, "shards"))
    return {
        "AnalysisPath": fastbow.CountVectorizer().analysis_path(),
        "Batch": batch,
        "Confusion": report.most_confused()[0],
        "Corpus": data,
        "Evaluation": report,
        "Explanation": simple.explain(TEXTS[0]),
        "Mistake": report.mistakes[0],
        "Shards": shards,
        "TopFeatures": simple.top_features(),
        "Trials": model.tuning_,
    }


def _example(cls):
    """A fitted instance, since a property may become an attribute that only instances have."""
    if cls is fastbow.RuleClassifier:
        return cls({"bird": ["kite"]}).fit(TEXTS, LABELS)
    model = cls()
    return model.fit(inputs_for(model, TEXTS), LABELS)


def _instances_have(cls, name, instance):
    if is_dataclass(cls) and name in {field.name for field in fields(cls)}:
        return True
    return hasattr(_example(cls) if issubclass(cls, BaseEstimator) else instance, name)


def _is_ours(value):
    return getattr(value, "__module__", "").partition(".")[0] == "fastbow"


def _names(module):
    if hasattr(module, "__all__"):
        return module.__all__
    return [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    ]


def describe_signature(function, is_method=False):
    """A list of `[name, kind]`, each with its default as a third item if it has one."""
    parameters = list(inspect.signature(function).parameters.values())[is_method:]
    return [
        [p.name, p.kind.name, *([] if p.default is p.empty else [repr(p.default)])]
        for p in parameters
    ]


def _method(cls, name):
    return describe_signature(getattr(cls, name), inspect.isfunction(getattr(cls, name)))


def _members(cls, instance=None):
    """A signature for each method that fastbow defines, and None for each other attribute."""
    members = dict.fromkeys(name for name in getattr(instance, "__dict__", ()) if name[0] != "_")
    if is_dataclass(cls):
        members |= {field.name: None for field in fields(cls) if field.name[0] != "_"}
    for base in filter(_is_ours, reversed(cls.__mro__)):
        for name, value in vars(base).items():
            # scikit-learn adds these methods to subclasses, as its own version decides.
            is_generated = name.startswith("set_") and name.endswith("_request")
            if name in _PROTOCOLS or not (name.startswith("_") or is_generated):
                is_method = inspect.isfunction(getattr(cls, name, value))
                members[name] = _method(cls, name) if is_method else None
    return dict(sorted(members.items()))


def _bases(cls):
    return {f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in cls.__mro__[1:]}


def _promised_bases(cls):
    """The built-in types, fastbow's public classes and their namesakes in scikit-learn."""
    names = {*fastbow.__all__, "BaseEstimator", "dict", "list", "tuple"}
    return sorted(base for base in _bases(cls) if base.partition(".")[2] in names)


def _describe_option(option):
    described = option.to_info_dict()
    kind, default = described["type"], described["default"]
    # Versions of click differ in how they say that there is no default.
    is_unset = default is None or default is False or type(default).__name__ == "Sentinel"
    return {
        "flags": [*option.opts, *option.secondary_opts] if isinstance(option, click.Option) else [],
        "default": None if is_unset else repr(default),
        "required": option.required,
        "values": 0 if described.get("is_flag") else option.nargs,
        "multiple": option.multiple,
        "type": kind["param_type"],
        "choices": list(kind["choices"]) if "choices" in kind else None,
        "range": [kind.get("min"), kind.get("max")],
    }


def describe_command(command):
    context = click.Context(command, **main.context_settings)
    return [_describe_option(option) for option in command.get_params(context)]


def _command(path):
    verb = path.removeprefix("fastbow").strip()
    return main.get_command(click.Context(main), verb) if verb else main


def describe():
    """The installed fastbow's surface."""
    functions, classes = {}, {}
    for module in map(import_module, MODULES):
        for name in _names(module):
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.ismodule(value):
                continue
            if not inspect.isclass(value):
                functions[path] = describe_signature(value)
            else:
                classes[path] = {"bases": _promised_bases(value), "members": _members(value)}
                # Only `corpus.read` makes a corpus.
                if value is not corpus.Corpus:
                    functions[path] = describe_signature(value)
    results = {
        name: {
            "bases": _promised_bases(type(value)),
            "members": _members(type(value), value),
            "fields": list(getattr(value, "_fields", ())),
        }
        for name, value in returned().items()
    }
    verbs = ["fastbow", *(f"fastbow {verb}" for verb in main.list_commands(click.Context(main)))]
    return {
        "names": {name: sorted(_names(import_module(name))) for name in MODULES},
        "signatures": functions,
        "classes": classes,
        "results": results,
        "commands": {verb: describe_command(_command(verb)) for verb in verbs},
    }


def as_json(value, indent=""):
    """JSON with a line for each parameter or option."""
    line, inner = json.dumps(value), indent + " "
    if len(line) < 80 or (isinstance(value, dict) and "flags" in value):
        return line
    if isinstance(value, dict):
        lines = [f"{inner}{json.dumps(k)}: {as_json(v, inner)}" for k, v in value.items()]
    elif isinstance(value, list):
        lines = [inner + as_json(item, inner) for item in value]
    else:
        return line
    return f"{line[0]}\n" + ",\n".join(lines) + f"\n{indent}{line[-1]}" + "\n" * (not indent)


def signature_breaks(old, new):
    """Yield each way in which a call that fitted `old` could fail or mean something else."""
    kinds = {name: getattr(Parameter, kind) for name, kind, *_ in new}
    defaults = {name: default for name, _, *default in new}
    positional = [name for name in kinds if kinds[name] in _POSITIONAL]
    matched = set()
    for at, (name, kind, *default) in enumerate(old):
        kind = getattr(Parameter, kind)
        if kind in _VARIADIC:
            if kind not in kinds.values():
                yield f"no longer takes any number of {name}"
            continue
        if kind is Parameter.POSITIONAL_ONLY and at < len(positional):
            name = positional[at]
        matched.add(name)
        if kinds.get(name) not in (kind, Parameter.POSITIONAL_OR_KEYWORD):
            yield f"{name} is gone, or cannot be passed as before"
        elif kind in _POSITIONAL and positional.index(name) != at:
            yield f"{name} has moved"
        elif default and default != defaults[name]:
            yield f"the default of {name} has changed"
    for name in kinds.keys() - matched:
        if not defaults[name] and kinds[name] not in _VARIADIC:
            yield f"{name} is new and required"


def _option_breaks(old, new):
    if set(old["flags"]) - set(new["flags"]):
        yield "has lost a spelling"
    if old["default"] != new["default"]:
        yield "has another default"
    if new["required"] > old["required"]:
        yield "has become required"
    if new["multiple"] < old["multiple"]:
        yield "can no longer be repeated"
    if old["values"] != new["values"] and (old["flags"] or new["values"] != -1):
        yield "takes another number of values"
    if new["choices"] and not (old["choices"] and set(old["choices"]) <= set(new["choices"])):
        yield "has lost a choice"
    if new["type"].startswith("Int") and not old["type"].startswith("Int"):
        yield "now takes only whole numbers"
    (low, high), (new_low, new_high) = old["range"], new["range"]
    if (new_low is not None and (low is None or new_low > low)) or (
        new_high is not None and (high is None or new_high < high)
    ):
        yield "has a narrower range"


def command_breaks(old, new):
    """Yield each way in which a command line that fitted `old` could fail or change its meaning."""

    def by_flag(options):
        arguments = (option for option in options if not option["flags"])
        numbered = {f"argument {at}": option for at, option in enumerate(arguments, 1)}
        return numbered | {flag: option for option in options for flag in option["flags"]}

    old, new = by_flag(old), by_flag(new)
    for flag, option in old.items():
        if flag not in new:
            yield f"{flag} is gone"
        else:
            yield from (f"{flag} {fault}" for fault in _option_breaks(option, new[flag]))
    kept = [new[flag] for flag in old.keys() & new.keys()]
    yield from (
        f"{f} is new and required" for f, o in new.items() if o["required"] and o not in kept
    )


def _class_breaks(old, cls, instance=None):
    yield from (f"is no longer a {base}" for base in set(old["bases"]) - _bases(cls))
    for name, signature in old["members"].items():
        if signature is None:
            if hasattr(cls, name):
                if inspect.isfunction(getattr(cls, name)):
                    yield f"{name} has become a method"
            elif not _instances_have(cls, name, instance):
                yield f"{name} is gone"
        elif not callable(getattr(cls, name, None)):
            yield f"{name} is gone, or is no longer a method"
        else:
            yield from (f"{name}: {f}" for f in signature_breaks(signature, _method(cls, name)))
    # A program may unpack a named tuple, so it cannot even gain a field.
    if old.get("fields") and list(getattr(cls, "_fields", ())) != old["fields"]:
        yield "has other fields"


def breaks(section, path, old):
    """Each way in which the installed fastbow breaks one entry of a recorded surface."""
    if section == "names":
        module = import_module(path)
        listed = getattr(module, "__all__", old)
        return [f"{name} is gone" for name in old if not (name in listed and hasattr(module, name))]
    if section == "commands":
        command = _command(path)
        return list(command_breaks(old, describe_command(command))) if command else ["is gone"]
    if section == "results":
        return list(_class_breaks(old, type(returned()[path]), returned()[path]))
    module, _, name = path.rpartition(".")
    value = getattr(import_module(module), name)
    if section == "classes":
        return list(_class_breaks(old, value))
    return list(signature_breaks(old, describe_signature(value)))
