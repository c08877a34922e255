"""Finding the right section of the right markdown file, through the HTTP API.

The files are the READMEs of the installed packages that constraints.txt pins. The questions are model-labelled.
"""

import argparse
import csv
from collections import defaultdict
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, metadata
from pathlib import Path
from statistics import mean
from typing import get_args

from bench.stack import stack
from events.text.markdown.outline import Outline
from projections.search.query import Method
from tests.harness import ROOT, Api

QUESTIONS = Path(__file__).with_name("file_questions.tsv")
USER = "reader"
TOP_K = 10
COLUMNS = ("File first", "File in top 10", "File and section first", "File and section in top 10")


@dataclass(frozen=True)
class Question:
    style: str
    text: str
    file: str
    headings: set[str]  # of the sections that answer it, and of their subsections
    answers: list[str]  # those sections' text

    def is_answered_by(self, file: str, heading: str | None, passage: str) -> bool:
        return file == self.file and heading in self.headings and any(passage in text for text in self.answers)


def readmes() -> dict[str, bytes]:
    found = {}
    for pin in (ROOT / "constraints.txt").read_text().splitlines():
        name, pinned, _ = pin.partition("==")
        try:
            about = metadata(name).json if pinned else {}
        except PackageNotFoundError:  # it is for another platform
            continue
        if str(about.get("description_content_type")).startswith("text/markdown") and about.get("description"):
            found[f"{name.lower().replace('_', '-')}.md"] = about["description"].encode()
    return found


def read_questions(files: dict[str, bytes]) -> list[Question]:
    questions = []
    for row in csv.DictReader(QUESTIONS.read_text(encoding="utf-8").splitlines(), delimiter="\t"):
        name, slugs = f"{row['package']}.md", row["sections"].split("|")
        sections = Outline.of(files.get(name, b"")).sections
        right = [section for section in sections if section.slug in slugs]
        if len(right) != len(slugs):
            raise SystemExit(
                f"The installed {row['package']} has no section {row['sections']}. Update {QUESTIONS.name}."
            )
        headings = {inner.heading for outer in right for inner in sections if outer.start <= inner.start < outer.end}
        answers = [files[name][section.start : section.end].decode() for section in right]
        questions.append(Question(row["style"], row["question"], name, headings, answers))
    return questions


def outcome(api: Api, question: Question, method: str) -> tuple[list[bool], list[str]]:
    """A verdict for each of `COLUMNS`, and the files that were hit."""
    hits = api.v2("search", query=question.text, user_id=USER, top_k=TOP_K, method=method)["hits"]
    names = [hit["name"] for hit in hits]
    right = [question.is_answered_by(hit["name"], hit["section"], hit["text"]) for hit in hits]
    return [question.file in names[:1], question.file in names, any(right[:1]), any(right)], names


def report(api: Api, files: dict[str, bytes], questions: list[Question]) -> None:
    longest = max(files, key=lambda name: len(files[name]))
    size = sum(map(len, files.values()))
    print(
        f"{len(files)} files, {size:,} bytes. The longest, {longest}, has {len(files[longest]) / size:.0%} of them.\n"
    )
    print("| Method | Questions |", *(f"{column} |" for column in COLUMNS), "Longest file first, wrongly |")
    print("|---" * (len(COLUMNS) + 3) + "|")
    for method in get_args(Method):
        verdicts = defaultdict(list)
        for question in questions:
            found, names = outcome(api, question, method)
            if len(set(names)) < len(names):
                raise SystemExit(f"A file took several places for {question.text!r}: {names}")
            for group in ("all", question.style):
                verdicts[group].append([*found, names[:1] == [longest] != [question.file]])
        for group, rows in verdicts.items():
            shares = (f"{mean(column):.3f} |" for column in zip(*rows, strict=True))
            print(f"| {method} | {group} ({len(rows)}) |", *shares, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.recall.files", description=__doc__)
    parser.add_argument("--model", help="an embedding model other than the default")
    model = parser.parse_args().model
    files = readmes()
    questions = read_questions(files)
    with stack() as servers, servers.deployment(**{"embedding_model": model} if model else {}) as deployment:
        deployment.start_worker()
        deployment.start_api()
        api = deployment.client()
        for name, content in files.items():
            api.done(api.put_file(name, content, USER))
        report(api, files, questions)


if __name__ == "__main__":
    main()
