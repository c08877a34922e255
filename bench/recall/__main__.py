"""How well memfold recalls labelled conversations, through the HTTP API: LoCoMo's, or chats with an assistant."""

import argparse
import json
from pathlib import Path
from statistics import mean

from bench import locomo
from bench.locomo import CATEGORIES, TOP_K, Conversation
from bench.recall import chats, labelled
from bench.stack import stack
from tests.harness import Api

METHODS = ("hybrid", "lexical", "vector")


def recalls(api: Api, conversations: list[Conversation], method: str) -> list[tuple[int, float]]:
    """Each question's category, and the share of its evidence that was found. A hit counts for one message."""
    scores = []
    for conversation in conversations:
        for question in conversation.questions:
            asked = {"memory_type": "user", "user_id": conversation.user, "query": question.text}
            hits = api.v2("memory/search", **asked, top_k=TOP_K, method=method)["hits"]
            found = {id_ for hit in hits for id_ in hit["record"]["source_message_ids"][:1]}
            scores.append((question.category, len(found & question.evidence) / len(question.evidence)))
    return scores


def report_locomo(api: Api, folder: Path, methods: list[str]) -> None:
    conversations = locomo.read(folder)
    locomo.store(api, conversations)
    questions = [question for conversation in conversations for question in conversation.questions]
    asked = {c: count for c in CATEGORIES if (count := sum(question.category == c for question in questions))}
    print(f"| Method | All ({len(questions)}) |", *(f"{c}: {CATEGORIES[c]} ({n}) |" for c, n in asked.items()))
    print("|---" * (len(asked) + 2) + "|")
    for method in methods:
        scores = recalls(api, conversations, method)
        means = [mean(score for c, score in scores if wanted in (None, c)) for wanted in (None, *asked)]
        print(f"| {method} |", *(f"{value:.3f} |" for value in means), flush=True)


def report_chats(api: Api, folder: Path) -> None:
    print("| Figure | Value |\n|---|---|")
    for name, value in chats.figures(api, labelled.read(folder)).items():
        print(f"| {name} | {value:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.recall", description=__doc__)
    parser.add_argument("folder", type=Path, help="conversations of one kind, one JSON file each")
    parser.add_argument("--model", help="an embedding model other than the default")
    parser.add_argument("--method", choices=METHODS, action="append", help="for LoCoMo; the default is all three")
    options = parser.parse_args()
    sample = next(options.folder.glob("*.json"), None)
    settings = {"embedding_model": options.model} if options.model else {}
    with stack() as servers, servers.deployment(**settings) as deployment:
        deployment.start_worker()
        deployment.start_api()
        if sample and "sessions" not in json.loads(sample.read_bytes()):
            report_locomo(deployment.client(), options.folder, options.method or list(METHODS))
        else:
            report_chats(deployment.client(), options.folder)


main()
