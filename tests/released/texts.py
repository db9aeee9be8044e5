"""The texts that the stored samples learned from and answered. Changing them voids the answers.

The classes have different sizes, so that no two priors tie. After every batch, exactly four terms
are commoner than all others, so that `max_features=4` cuts through no tie.
"""

TEXTS = [
    "The red kite isn't a hawk, the Red kite flies",
    "the grey fox is running, and not a grey dog :)",
    "the naïve grey trout swims in red water 中文字",
    "red heron flies in the grey sky in May",
    "Grey wolves run in the night",
    "the red, red robin sings in spring!",
    "salmon never swim in the red café :(",
    "a grey owl hunts",
    "red deer in the grey red wood run",
]
LABELS = ["bird", "mammal", "fish", "bird", "mammal", "bird", "fish", "bird", "mammal"]
TWO_LABELS = ["bird" if label == "bird" else "other" for label in LABELS]
NUMBERS = [{"bird": 30, "mammal": 10, "fish": -2}[label] for label in LABELS]
WEIGHTS = [1.0, 0.5, 2.0, 1.5, 1.25, 3.0, 0.75, 1.0, 2.5]
# Every text has the label "animal", for which scikit-learn stores a constant predictor.
LABEL_SETS = [
    [label, "animal", *["red"] * ("red" in text)] for label, text in zip(LABELS, TEXTS, strict=True)
]
BATCHES = [slice(0, 4), slice(4, 7), slice(7, 9)]

# These come after loading. They bring new terms and a new class.
LATER_TEXTS = ["the grey moth flies in red light", "a red fox swims in the lake", "grey moth"]
LATER_LABELS = ["insect", "mammal", "insect"]
LATER_NUMBERS = [7, 10, 7]

QUERIES = [
    "the grey fox is running in the wood",
    "not a Red heron, the red kite flies!",
    "naïve trout swims in the café 中文 zebra :)",
]
UNKNOWN_QUERIES = ["", "zebra", "!"]
