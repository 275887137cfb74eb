"""Finds the help article that shares the most words with a question."""

import re
from pathlib import Path

ARTICLES = [path.read_text().strip() for path in sorted(Path(__file__).parent.glob("articles/*.txt"))]
COMMON_WORDS = {"a", "can", "does", "for", "how", "i", "is", "may", "my", "of", "on", "the", "to", "what"}


def keywords(text: str) -> set[str]:
    words = re.findall(r"[a-z]+", text.lower())
    return {word for word in words if word not in COMMON_WORDS}


def best_article(question: str) -> str:
    wanted = keywords(question)
    return max(ARTICLES, key=lambda article: len(keywords(article).intersection(wanted)))
