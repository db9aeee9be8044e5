"""Matching and de-duplicating, beside the libraries that people use for them."""

import fastbow
import numpy as np
import pytest

from benches.case import NEWS, THREADS, load
from benches.test_search import WORD, timed

SCORERS = ("ratio", "token_sort_ratio", "token_set_ratio", "WRatio")


def with_typo(name, random):
    at, letter = random.integers(len(name)), chr(random.integers(ord("a"), ord("z") + 1))
    swapped = name[at + 1 : at + 2] + name[at]
    change, length = [("", 1), (letter, 1), (letter, 0), (swapped, 2)][random.integers(4)]
    return name[:at] + change + name[at + length :]


def tasks(name):
    """Each task's two tables, and its true pairs of rows."""
    if name == "place_names":
        names, random = load(name).texts(), np.random.default_rng(0)
        truth = random.integers(len(names), size=10_000).tolist()
        typed = [with_typo(names[at], random) for at in truth]
        return [({"name": typed}, {"name": names}, set(enumerate(truth)))]
    found = (task for task in load("linking").records if task["task"].startswith(name))
    return [(task["left"], task["right"], set(map(tuple, task["pairs"]))) for task in found]


def joined(table):
    return list(map(" ".join, zip(*table.values(), strict=True)))


def by_fastbow(left, right):
    rows = {"row": np.arange(len(next(iter(right.values()))))}
    found = fastbow.match(left, right | rows, list(left), threshold=0)
    return np.array(found["row"].fill_null(-1)), np.array(found["score"].fill_null(-1))


def by_string_grouper(left, right):
    """`make third-party` installs string_grouper, which holds back pandas."""
    string_grouper, pandas = map(pytest.importorskip, ("string_grouper", "pandas"))
    ours, theirs = (pandas.Series(joined(table)) for table in (left, right))
    options = {"min_similarity": 0.1, "max_n_matches": 1, "number_of_processes": THREADS}
    found = string_grouper.match_strings(theirs, ours, **options)
    found = found.sort_values("similarity", ascending=False).drop_duplicates("right_index")
    found = found.set_index("right_index").reindex(ours.index)
    return found["left_index"].fillna(-1).to_numpy(int), found["similarity"].fillna(-1).to_numpy()


def by_rapidfuzz(left, right, scorer):
    rapidfuzz = pytest.importorskip("rapidfuzz")
    ours, theirs = (list(map(rapidfuzz.utils.default_process, joined(t))) for t in (left, right))
    options = {"scorer": getattr(rapidfuzz.fuzz, scorer), "workers": THREADS}
    parts = (
        rapidfuzz.process.cdist(ours[at : at + 256], theirs, **options)
        for at in range(0, len(ours), 256)
    )
    return np.hstack([(part.argmax(axis=1), part.max(axis=1)) for part in parts])


def outcomes(method, some, repeats):
    """The time for the tasks, their mean First and AP, and each best score with its verdict."""
    seconds, found = timed(lambda: [method(left, right) for left, right, _ in some], repeats)
    figures, verdicts = [], []
    for (rows, scores), (*_, pairs) in zip(found, some, strict=True):
        is_right = np.array([pair in pairs for pair in enumerate(map(int, rows))])
        ranked, wanted = is_right[np.argsort(-scores, kind="stable")], len(dict(pairs))
        precisions = ranked.cumsum() / np.arange(1, len(ranked) + 1)
        figures.append((ranked.sum() / wanted, precisions[ranked].sum() / wanted))
        verdicts.append((scores, is_right))
    return seconds, np.array(figures), np.hstack(verdicts)


@pytest.mark.parametrize("name", ["wikipedia", "abt_buy", "restaurants", "place_names"])
def test_match_beside_its_peers(name, note):
    some = tasks(name)
    ours, figures, (scores, is_right) = outcomes(by_fastbow, some, 5)
    note(f"match, {name}: {ours:.3f} s, First and AP {figures.mean(axis=0).round(3)}")
    if len(some) > 1:
        note(f"  every second task: {figures[1::2].mean(axis=0).round(3)}")
    bands = np.digitize(scores, [0.5, 0.65, 0.8])
    note(f"  right, by score: {[round(float(is_right[bands == at].mean()), 2) for at in range(4)]}")
    # The other scorers would take many minutes on the place names.
    scorers = SCORERS[:1] if name == "place_names" else SCORERS
    peers = {s: lambda left, right, s=s: by_rapidfuzz(left, right, s) for s in scorers}
    for peer, method in (peers | {"string_grouper": by_string_grouper}).items():
        theirs, figures, _ = outcomes(method, some, 1 if peer in scorers else 3)
        note(f"  {peer}: {theirs / ours:.1f} times as long, {figures.mean(axis=0).round(3)}")


@pytest.mark.parametrize("name", [NEWS, "imdb"])
def test_jaccard_beside_rensa(name, note):
    rensa, texts = pytest.importorskip("rensa"), load(name).texts()

    def shingles(text, split=WORD.findall):
        words = split(text.lower())
        return list(map(" ".join, zip(words, words[1:], words[2:], strict=False)))

    def by_minhash():
        index, repeats = rensa.RMinHashLSH(threshold=0.8, num_perm=128, num_bands=16), set()
        kept = {}
        for row, text in enumerate(texts):
            (sketch := rensa.RMinHash(num_perm=128, seed=0)).update(shingles(text))
            if any(sketch.jaccard(kept[other]) >= 0.8 for other in index.query(sketch)):
                repeats.add(row)
            else:
                index.insert(row, kept.setdefault(row, sketch))
        return repeats

    ours, found = timed(lambda: fastbow.dedupe(texts, threshold=0.8, method="jaccard"))
    theirs, estimated = timed(by_minhash, 1)
    standard_words = fastbow.CountVectorizer(tokenizer="standard").build_tokenizer()
    repeats = {row for row, kept in enumerate(found["keep"].to_pylist()) if kept != row}
    for row in repeats:
        a, b = (
            set(shingles(texts[at], standard_words)) for at in (row, found["keep"][row].as_py())
        )
        assert len(a & b) >= 0.8 * len(a | b) - 1e-9
    note(
        f"Jaccard 0.8, {name}: {ours:.2f} s, {theirs / ours:.1f} times rensa; {len(repeats)} found,"
    )
    note(f"  MinHash missed {len(repeats - estimated)}, and added {len(estimated - repeats)}")


@pytest.mark.parametrize(
    "options",
    [{}, {"strict": False}, {"strict": False, "chains": True}, {"method": "jaccard"}],
    ids=str,
)
@pytest.mark.parametrize("names", [100, 10**9])
def test_near_copies_of_one_letter(options, names, note):
    letter, random = (
        " ".join(" ".join(load(NEWS).texts()[:9]).split()[:200]),
        np.random.default_rng(0),
    )
    copies = [f"Dear n{a}, {letter} Ref r{b}" for a, b in random.integers(names, size=(100_000, 2))]
    short, long = (
        timed(lambda n=n: fastbow.dedupe(copies[:n], **options))[0] for n in (10_000, 100_000)
    )
    note(f"near-copies, {names:.0e} names, {options}: {long:.2f} s, {long / short:.1f} times")
