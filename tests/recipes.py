"""Runs the Python examples of a docs page as a reader would: each pasted into a file of its own."""

import re
import subprocess
import sys
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.harness import PATIENCE, ROOT, environment


class Recipe(NamedTuple):
    title: str
    code: str
    output: str | None  # the `text` block right after it, if there is one

    def run(self, api, *arguments, **variables):
        """Run it against `api`'s workspace, check what it prints against the page, and return that."""
        env = environment(url=api.url, api_key=api.key) | variables
        result = subprocess.run(
            [sys.executable, "-P", "-c", self.code, *arguments],
            env=env,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert result.returncode == 0, result.stderr
        assert self.output in (None, result.stdout), result.stdout
        return result.stdout


def recipes(page):
    """Every `python` block of a page, given from the repository's root, titled by the heading above it."""
    tokens = MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8"))
    found, title = [], page
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        if token.type == "heading_open":
            title = re.sub(r"\W+", "-", following.content.lower()).strip("-")
        elif token.type == "fence" and token.info == "python":
            shown = following and following.type == "fence" and following.info == "text"
            found.append(Recipe(title, token.content, following.content if shown else None))
    assert found, f"{page} has no Python example"
    return found
