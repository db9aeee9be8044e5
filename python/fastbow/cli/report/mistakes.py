"""The worst mistakes, each with the words that led to it."""

from typing import Any

from fastbow.cli.report.highlighting import quotation
from fastbow.cli.report.markup import chip, isolated, note
from fastbow.display import escaped
from fastbow.metrics.evaluation import Evaluation, Mistake, members, named

_STRONGEST = 5
_LEGEND = (
    '<mark class="for">Solid underlines</mark> mark words that pushed towards the mistake, and '
    '<mark class="against">dotted italics</mark> words that pushed away from it. The deeper the '
    "shade, the stronger the push within that text. An n-gram's push is shared among its words."
)


def mistakes(model: Any, evaluation: Evaluation) -> str:
    if not evaluation.mistakes:
        is_wrong = any(b not in (a, None) for a, b in evaluation.pairs)
        return note("No mistakes were kept." if is_wrong else "No prediction was wrong.")
    articles = []
    remarks: dict[str, None] = {}
    for mistake in evaluation.mistakes:
        try:
            body, remark = _explained(model, mistake), _LEGEND
        except ValueError as error:
            body, remark = quotation(mistake.text), f"No highlights. {escaped(error, 300)}"
        remarks[remark] = None
        key = evaluation.mistake_ids.get(mistake.row)
        place = f"row {mistake.row}" if key is None else f"<b>{isolated(key, 200)}</b>"
        articles.append(
            f"<article><h3>True <b>{isolated(named(mistake.true), 120)}</b>, predicted "
            f"<b>{isolated(named(mistake.predicted), 120)}</b></h3>"
            f"{note(f'Confidence {mistake.confidence:.3f}, {place}')}{body}</article>"
        )
    counting = "" if evaluation.mistake_ids else ", and rows count from 0"
    order = f"The most confident come first{counting}."
    return "".join([*map(note, (order, *remarks)), *articles])


def _explained(model: Any, mistake: Mistake) -> str:
    if not hasattr(model, "explain"):
        raise ValueError(f"A {type(model).__name__} does not explain its decisions.")
    classes = model.classes_.tolist()
    if isinstance(mistake.true, tuple):
        wrong = set(mistake.true) ^ set(mistake.predicted)
        sure = dict(zip(classes, model.confidences([mistake.text])[0], strict=True))
        if not (known := [label for label in classes if label in wrong]):
            raise ValueError("The model never saw a label that it missed.")
        label = max(known, key=lambda c: 1 - sure[c] if c in mistake.true else sure[c])
    else:
        # Explaining the true class sets it against the predicted one. The reverse may not.
        label = mistake.true if mistake.true in classes else mistake.predicted
    reasons = model.explain(mistake.text, label, by_words=True)
    rival = f"leaving out {label}" if reasons.runner_up is None else reasons.runner_up
    sign = -1 if label in members(mistake.true) else 1
    weights = {term: sign * part for term, part in reasons.contributions.items()}

    parts = [quotation(mistake.text, getattr(model, "vectorizer_", None), weights)]
    for side, way, name in zip(("for", "against"), (1, -1), (label, rival)[::sign], strict=True):
        terms = sorted((t for t in weights if way * weights[t] > 0), key=lambda t: -abs(weights[t]))
        strongest = " ".join(map(chip, terms[:_STRONGEST])) or "no term"
        parts.append(note(f'<mark class="{side}">Towards {isolated(name)}</mark>: {strongest}'))
    if label not in members(mistake.true) and not isinstance(mistake.true, tuple):
        parts.append(note("The model never saw the true class, so the runner-up stands in."))
    return "".join(parts)
