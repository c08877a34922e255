"""recall@10 on LoCoMo conversations, through the HTTP API."""

import argparse
from pathlib import Path
from statistics import mean

from bench import locomo
from bench.locomo import CATEGORIES, TOP_K, Conversation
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


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.recall", description=__doc__)
    parser.add_argument("folder", type=Path, help="LoCoMo conversations, one JSON file each")
    parser.add_argument("--model", help="an embedding model other than the default")
    options = parser.parse_args()
    conversations = locomo.read(options.folder)
    settings = {"embedding_model": options.model} if options.model else {}
    with stack() as servers, servers.deployment(**settings) as deployment:
        deployment.start_worker()
        deployment.start_api()
        api = deployment.client()
        locomo.store(api, conversations)
        questions = [question for conversation in conversations for question in conversation.questions]
        asked = {c: count for c in CATEGORIES if (count := sum(question.category == c for question in questions))}
        print(f"| Method | All ({len(questions)}) |", *(f"{c}: {CATEGORIES[c]} ({n}) |" for c, n in asked.items()))
        print("|---" * (len(asked) + 2) + "|")
        for method in METHODS:
            scores = recalls(api, conversations, method)
            means = [mean(score for c, score in scores if wanted in (None, c)) for wanted in (None, *asked)]
            print(f"| {method} |", *(f"{value:.3f} |" for value in means), flush=True)


main()
