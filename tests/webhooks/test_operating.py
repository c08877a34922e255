"""Kills, several workers, TLS, backups, and what is left behind."""

import ssl
import subprocess

import pytest

from tests.harness import Deployment, eventually
from tests.operations.support import metrics
from tests.receiver import ALLOWED, HANG, Receiver
from tests.webhooks.support import Hook, append
from workers.webhooks.turns import DELIVERIES_KEPT

TABLES = ("webhooks", "webhook_deliveries", "webhook_failed_tasks")
QUEUES = ("--queue", "project", "--queue", "maintain")


@pytest.fixture(scope="module")
def deployment(servers, tmp_path_factory, request):
    made = Deployment(servers, tmp_path_factory.mktemp("webhooks"), **ALLOWED)
    request.addfinalizer(made.close)
    made.start_api()
    return made


@pytest.fixture
def api(deployment):
    yield deployment.workspace()
    for worker in deployment.processes[1:]:
        worker.kill()
    deployment.sql("DELETE FROM webhooks")


def test_a_killed_workers_delivery_is_sent_again_and_two_workers_keep_the_order(deployment, api, receiver):
    hook = Hook(api, receiver.url)
    append(api)
    api.v2("feed", start="now")
    assert metrics(api)["memfold_webhook_lag_seconds",] > 0
    receiver.script.append(HANG)
    doomed = deployment.start_worker(*QUEUES)
    eventually(lambda: receiver.received, "the first attempt")
    doomed.kill()
    for _ in range(2):
        deployment.start_worker(*QUEUES).expect("worker started")
    assert len(receiver.received) == 1
    deployment.sql("UPDATE webhooks SET due_at = now()")  # as when the lease runs out
    for _ in range(40):
        append(api)
        api.v2("feed", start="now")
    hook.caught_up()
    assert receiver.received[0].id == receiver.received[1].id
    assert [change["version"] for change in receiver.changes(hook.secret)] == list(range(1, 42))
    eventually(lambda: deployment.sql("SELECT due_at FROM webhooks") == [(None,)], "the webhook to be idle")
    assert metrics(api)["memfold_webhook_lag_seconds",] == 0

    deployment.sql("UPDATE webhooks SET sequence = sequence + %s", (DELIVERIES_KEPT,))
    append(api)
    hook.caught_up()
    assert len(hook.deliveries) == 1


def test_a_certificate_is_checked_against_the_name_though_the_address_is_dialled(deployment, api, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with pytest.MonkeyPatch.context() as patch, Receiver(tls) as receiver:
        patch.setenv("SSL_CERT_FILE", str(certificate))
        deployment.start_worker(*QUEUES)
        named, unnamed = (Hook(api, f"https://{host}:{receiver.port}/") for host in ("localhost", "127.0.0.1"))
        receiver.await_task(named.secret, append(api))
        assert "certificate" in unnamed.once(state="failing")["error"]
        assert [one.headers["Host"] for one in receiver.received] == [f"localhost:{receiver.port}"]


def test_a_restored_webhook_is_paused_and_then_goes_on_with_its_secret(deployment, api, deploy, receiver, tmp_path):
    hook, write = Hook(api, receiver.url), append(api)
    deployment.cli("backup", tmp_path / "backup", "--with-master-key")
    copy = deploy(**ALLOWED)
    assert "Webhooks are paused" in copy.cli("restore-backup", tmp_path / "backup", "--no-wait").stdout
    copy.start_worker(*QUEUES)
    copy.start_api()
    hook.api = copy.client(api.key)
    assert hook.shown["paused_reason"] == "It was restored from a backup."
    assert [metrics(hook.api)["memfold_webhooks", state] for state in ("active", "failing", "paused")] == [0, 0, 1]
    hook("resume")
    receiver.await_task(hook.secret, write)


@pytest.mark.parametrize("deleted", ["webhook", "workspace"])
def test_nothing_of_it_outlasts_it_or_its_workspace(deployment, api, receiver, deleted):
    hook = Hook(api, receiver.url)
    deployment.sql("INSERT INTO webhook_failed_tasks SELECT workspace, id, 0, id FROM webhooks")
    deployment.sql(
        """INSERT INTO webhook_deliveries (workspace, webhook, sequence, type, after, until, at)
        SELECT workspace, id, 1, 'items.changed', 0, 1, now() FROM webhooks"""
    )
    assert len(deployment.tables_holding(hook.id)) == len(TABLES)
    if deleted == "webhook":
        hook("delete")
    else:
        deployment.sql("DELETE FROM api_keys WHERE workspace = %s", (api.workspace,))
        deployment.sql("DELETE FROM workspaces WHERE id = %s", (api.workspace,))
    assert deployment.tables_holding(hook.id) == []
