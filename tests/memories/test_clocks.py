"""API hosts whose clocks differ."""

from tests.forked import PYTHON
from tests.transfer.support import export, records

BEHIND = """
import time
from memfold import cli

time.time_ns = lambda now=time.time_ns: now() - 2 * 10**9
cli.main()
"""


def test_two_hosts_with_clocks_apart_keep_a_sessions_messages_in_order(server, api, tmp_path):
    (script := tmp_path / "behind.py").write_text(BEHIND)
    slow = server.spawn([*PYTHON, script, "api", "--port", "0"])
    try:
        for number, host in enumerate([api, server.client(api.key, slow.url), api]):
            message = {"role": "user", "content": f"I keep bike {number} in Lisbon."}
            host.v2("memory/add", mode="chat", user_id="ann", session_id="s", messages=[message])
    finally:
        slow.kill()
    events = records(export(server.person(api.workspace)), "event")
    stored = [event["data"] for event in events if event["type"] == "messages_stored"]
    positions = {batch["messages"][0]["content"]: batch["first_position"] for batch in stored}
    assert positions == {f"I keep bike {number} in Lisbon.": number for number in range(3)}
