"""One real extraction from a made-up exchange, to show an operator whether the model works."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import UUID

import httpx

from events.errors import MemfoldError
from workers.language_model.chat import Spent, Watcher
from workers.language_model.facts import Fact
from workers.language_model.model import LanguageModel
from workers.language_model.windows import Known, Passage, Window

QUOTED_CHARACTERS = 600
SAID = "I moved from Leeds to Porto last week."
OLD = Known(UUID(int=0), "The user lives in Leeds.", datetime(2020, 1, 1, tzinfo=UTC))


@dataclass
class Check:
    model: str
    problem: str | None = None  # None if it works
    server_said: str | None = None
    advice: str | None = None
    reply_format: str | None = None
    seconds: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    facts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Notes(Watcher):
    """No user's text is in the request, so the server's own words can be shown."""

    check: Check
    secrets: list[str]

    async def spent(self, spent: Spent) -> None:
        self.check.input_tokens, self.check.output_tokens = spent.prompt_tokens, spent.completion_tokens
        self.check.server_said = None

    def refused(self, response: httpx.Response) -> None:
        said = response.text
        for secret in self.secrets:
            said = said.replace(secret, "[hidden]")
        self.check.server_said = " ".join(said.split())[:QUOTED_CHARACTERS] or None


async def check_model(model: LanguageModel) -> Check:
    provider, started = model.provider, time.monotonic()
    check = Check(provider.model)
    secrets = list(filter(None, [provider.api_key, provider.url.partition("?")[2]]))
    passage = Passage(part="0", text=SAID, role="user", said_at=datetime.now(UTC))
    try:
        window = Window.opening([passage], provider, "").knowing([OLD])
        facts = await model.watched_by(_Notes(check, secrets)).distil(window)
    except MemfoldError as error:
        check.problem = error.message
    else:
        check.facts, check.reply_format = [fact.text for fact in facts], model.chat.dialect.format
        _judge(check, facts)
    check.seconds = round(time.monotonic() - started, 1)
    if check.seconds > provider.timeout / 4 and check.output_tokens and not check.advice:
        check.advice = "A long batch takes several times as long as this did. Raise MEMFOLD_LLM_TIMEOUT_SECONDS."
    return check


def _judge(check: Check, facts: list[Fact]) -> None:
    if not any("porto" in fact.text.lower() for fact in facts):
        check.problem = f'The model answers, but found no fact about Porto in "{SAID}" Use a more capable one.'
    elif not any(OLD in fact.contradicts for fact in facts):
        check.advice = f'It did not see that "{OLD.text}" is outdated. A more capable model would keep facts current.'
