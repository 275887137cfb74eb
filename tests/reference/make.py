"""Writes values.jsonl: seeded inputs, with what scikit-learn, SciPy and rouge-score make of them.

pip install scikit-learn scipy rouge-score && python3 tests/reference/make.py
"""

import json
import math
import random
import warnings
from collections.abc import Iterator
from pathlib import Path

from rouge_score.rouge_scorer import RougeScorer
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score, f1_score, precision_recall_fscore_support

ROWS = 40
WORDS = ["the", "The", "cat,", "sat", "on", "a", "mat.", "It's", "42", "dogs", "don't", "re-run", "(now)", "A1", "fare!"]


def or_none(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def rated(choices: list[object], others: list[object]) -> list[tuple[object, object]]:
    accuracy = random.random()
    truths = random.choices(choices, k=random.randint(2, 30))
    return [(truth, truth if random.random() < accuracy else random.choice(choices + others)) for truth in truths]


def rows() -> Iterator[dict[str, object]]:
    scorer = RougeScorer(["rouge1", "rougeL"])
    for _ in range(ROWS):
        text, reference = (" ".join(random.choices(WORDS, k=random.randint(least, 20))) for least in (0, 1))
        scores = {name: score.fmeasure for name, score in scorer.score(reference, text).items()}
        yield {"kind": "overlap", "text": text, "reference": reference, **scores}
    for _ in range(ROWS):
        pairs = rated([*range(1, random.choice([2, 3, 3, 6]))], [])
        first, second = zip(*pairs, strict=True)
        kappa, spearman = cohen_kappa_score(first, second), spearmanr(first, second).statistic
        yield {"kind": "agreement", "pairs": pairs, "kappa": or_none(kappa), "spearman": or_none(spearman)}
    for _ in range(ROWS):
        pairs = rated([*"abcd"[: random.randint(1, 4)]], ["x"])
        expected, given = zip(*pairs, strict=True)
        names = sorted({*expected, *given})
        columns = precision_recall_fscore_support(expected, given, labels=names, zero_division=0)
        labels = {name: [float(column[index]) for column in columns] for index, name in enumerate(names)}
        macro = f1_score(expected, given, labels=sorted(set(expected)), average="macro", zero_division=0)
        yield {"kind": "labels", "pairs": pairs, "labels": labels, "macroF1": macro}


if __name__ == "__main__":
    random.seed(1)
    warnings.simplefilter("ignore")
    lines = (json.dumps(row, separators=(",", ":")) + "\n" for row in rows())
    Path(__file__).with_name("values.jsonl").write_text("".join(lines))
