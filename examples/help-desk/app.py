"""An airline's help desk, which answers a question from the article that fits it best."""

import json
import os
import urllib.request

from retrieve import best_article

MODEL = "smollm2-135m"
INSTRUCTIONS = "Answer the question from the article, in one short sentence."


def ask_model(message: str) -> str:
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": message}]
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": 40}).encode(),
        {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        reply = json.load(response)
    return str(reply["choices"][0]["message"]["content"])


def answer(question: str) -> str:
    article = best_article(question)
    return ask_model("Article: " + article + "\nQuestion: " + question)
