"""`webhooks create`, `list`, `deliveries`, `pause`, `resume` and `delete`."""

from typing import TYPE_CHECKING, Annotated

import typer

from events.domain.webhooks import MessageType
from memfold.cli.formats import counted, when
from memfold.cli.options import DataDirOption, JsonOption
from memfold.cli.remote import UrlOption, connect
from memfold.cli.terminal import err, print_json, print_table, say

if TYPE_CHECKING:
    from memfold_client.webhooks import Webhook

commands = typer.Typer()
group = typer.Typer(help="Have another program called when something happens.", no_args_is_help=True)
commands.add_typer(group, name="webhooks")

WebhookId = Annotated[str, typer.Argument(help="As `memfold webhooks list` shows it.")]


@group.command()
def create(
    address: Annotated[str, typer.Argument(help="Where to post, such as https://example.com/memfold.")],
    types: Annotated[list[MessageType] | None, typer.Option("--type", help="Repeatable. Default: all.")] = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Add a webhook and print its signing secret. The secret cannot be shown again."""
    with connect(data_dir, url) as memory:
        made = memory.webhooks.create(address, [one.value for one in dict.fromkeys(types)] if types else None)
    if as_json:
        print_json(made)
    else:
        say(made.secret)
        err.print(f"Its id is {made.webhook_id}. Keep the secret now: it cannot be shown again.")


def _trouble(webhook: "Webhook") -> str | None:
    if webhook.state != "failing":
        return webhook.paused_reason
    following = f"The next attempt is at {when(webhook.next_attempt_at)}." if webhook.next_attempt_at else None
    return " ".join(filter(None, (webhook.error, following)))


@group.command("list")
def list_webhooks(as_json: JsonOption = False, data_dir: DataDirOption = None, url: UrlOption = None) -> None:
    """List the workspace's webhooks, and how each is doing."""
    with connect(data_dir, url) as memory:
        found = memory.webhooks.list()
    if as_json:
        print_json(found)
    elif not found:
        say("The workspace has no webhooks.")
    else:
        for one in found:
            say(f"{one.webhook_id}  {one.url}", style="bold")
            say(f"  {one.state.capitalize()}, {counted(one.events_behind, 'event')} behind: {', '.join(one.types)}")
            if trouble := _trouble(one):
                say(f"  {trouble}")


@group.command()
def deliveries(
    webhook_id: WebhookId, as_json: JsonOption = False, data_dir: DataDirOption = None, url: UrlOption = None
) -> None:
    """List a webhook's latest deliveries, newest first."""
    with connect(data_dir, url) as memory:
        found = memory.webhooks.deliveries(webhook_id)
    if as_json:
        print_json(found)
    elif not found:
        say("It has no deliveries yet.")
    else:
        print_table(
            ["Sequence", "Type", "State", "Attempts", "Last tried", "Error"],
            [
                (
                    one.sequence,
                    one.type,
                    one.state,
                    one.attempts,
                    one.attempted_at and when(one.attempted_at),
                    one.error,
                )
                for one in found
            ],
        )


@group.command()
def pause(webhook_id: WebhookId, data_dir: DataDirOption = None, url: UrlOption = None) -> None:
    """Stop delivering to a webhook. It keeps its place."""
    with connect(data_dir, url) as memory:
        say(f"The webhook to {memory.webhooks.pause(webhook_id).url} is paused.")


@group.command()
def resume(webhook_id: WebhookId, data_dir: DataDirOption = None, url: UrlOption = None) -> None:
    """Go on at once, from the first delivery that has not arrived."""
    with connect(data_dir, url) as memory:
        resumed = memory.webhooks.resume(webhook_id)
    say(f"The webhook to {resumed.url} is resumed, {counted(resumed.events_behind, 'event')} behind.")


@group.command()
def delete(webhook_id: WebhookId, data_dir: DataDirOption = None, url: UrlOption = None) -> None:
    """Delete a webhook, with its secret and what it has not been sent."""
    with connect(data_dir, url) as memory:
        say(f"The webhook to {memory.webhooks.delete(webhook_id).url} is deleted.")
