"""`status --check-model`. It needs the settings alone, so it can run before the first start."""

import asyncio
from pathlib import Path

import typer

from events.errors import Invalid
from memfold.cli.terminal import print_json, say

FORMATS = {
    "json_schema": "The server takes a JSON schema.",
    "json_object": "The server takes no JSON schema, so it is asked for any JSON.",
    "text": "The server has no JSON mode, so the JSON is read out of its text.",
}


def report_check(data_dir: Path | None, as_json: bool) -> None:
    from memfold.settings import load_settings
    from workers.language_model.chat import Chat
    from workers.language_model.check import SAID, check_model
    from workers.language_model.model import LanguageModel

    if (provider := load_settings(data_dir).llm) is None:
        raise Invalid("No language model is set here. Set MEMFOLD_LLM_URL and MEMFOLD_LLM_MODEL, as for the server.")
    check = asyncio.run(check_model(LanguageModel(Chat(provider))))
    if as_json:
        print_json(check)
    else:
        say(check.problem or f"{check.model} works.", style="red" if check.problem else "green")
        if check.server_said:
            say(f"The server said: {check.server_said}")
        if check.reply_format:
            say(f"It took {check.seconds} s, for {check.input_tokens} tokens in and {check.output_tokens} out.")
            say(FORMATS[check.reply_format])
        for fact in check.facts:
            say(f'From "{SAID}" it learned: {fact}')
        if check.advice:
            say(check.advice, style="yellow")
    if check.problem:
        raise typer.Exit(1)
