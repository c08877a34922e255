"""Signing up, in and out; the cookie and its CSRF token; the throttle; resetting a password."""

import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from http.cookies import SimpleCookie

import pytest

from events.identity.throttle import PER_EMAIL_AND_ADDRESS
from tests.accounts.support import CSRF, PASSWORD, sign_in
from tests.memories.support import code, refusal


def cookie_of(reply):
    return SimpleCookie(reply.headers["set-cookie"])["memfold_session"]


def test_the_printed_token_claims_the_default_account_once(hosted):
    token = re.search("setup_[0-9a-f]{32}", hosted.processes[0].output)[0]
    assert hosted.tables_holding(token) == []
    claim = {"email": "first@example.com", "password": PASSWORD}
    assert code(hosted.stranger(), "account/sign-up", **claim, setup_token="setup_wrong") == (403, "forbidden")

    def sign_up(number):
        client = hosted.stranger()
        body = claim | {"email": f"first{number}@example.com", "setup_token": f" {token}\n"}
        return client.post("/api/v2/account/sign-up", json=body).status_code, number, client

    with ThreadPoolExecutor(3) as threads:
        results = sorted(threads.map(sign_up, range(3)))
    assert [status for status, *_ in results] == [200, 403, 403]
    winner = results[0][2]
    winner.send_csrf_token()
    assert winner.v2("keys/list")["items"][0]["name"] == "admin"


def test_sign_up_is_closed_by_default(workerless):
    assert code(workerless.stranger(), "account/sign-up", email="a@example.com", password=PASSWORD) == (
        403,
        "forbidden",
    )


def test_an_email_has_one_account_however_it_is_typed(hosted, owner):
    accounts = hosted.sql("SELECT count(*) FROM accounts")
    typed = f" {owner.email.upper()} "
    assert code(hosted.stranger(), "account/sign-up", email=typed, password=PASSWORD) == (409, "already_exists")
    assert hosted.sql("SELECT count(*) FROM accounts") == accounts
    assert sign_in(hosted.stranger(), typed, unicodedata.normalize("NFD", PASSWORD)).status_code == 200


@pytest.mark.parametrize(
    "fields",
    [{"email": "nobody"}, {"email": "a\x1b@b"}, {"email": "a\0@b"}, {"password": "short"}, {"password": "x" * 1025}],
)
def test_a_bad_sign_up_names_its_field(hosted, fields):
    body = {"email": "new@example.com", "password": PASSWORD} | fields
    status, error = refusal(hosted.stranger(), "account/sign-up", **body)
    assert (status, error["message"].partition(":")[0]) == (400, *fields)


def test_the_cookie(hosted, owner):
    plain = cookie_of(sign_in(hosted.stranger(), owner.email))
    assert (plain["httponly"], plain["samesite"], plain["secure"]) == (True, "lax", "")
    assert cookie_of(sign_in(hosted.stranger(), owner.email, **{"X-Forwarded-Proto": "https"}))["secure"] is True


def test_no_secret_is_stored_or_logged(hosted, owner, master):
    for secret in (PASSWORD, owner.cookies["memfold_session"], owner.headers["x-csrf-token"], master.key):
        assert hosted.tables_holding(secret) == []
        assert secret not in hosted.processes[0].output
    [(stored,)] = hosted.sql("SELECT password_hash FROM people WHERE email = %s", (owner.email,))
    assert stored.startswith("$argon2id$")


def test_a_cookie_changes_nothing_without_its_own_session_s_token(hosted, owner):
    second = hosted.stranger()
    sign_in(second, owner.email)
    assert code(second, "account/master-key") == (403, "csrf_failed")
    second.headers["x-csrf-token"] = owner.headers["x-csrf-token"]
    assert code(second, "account/master-key") == code(second, "account/sign-out") == (403, "csrf_failed")
    assert owner.v2("keys/list")["items"] == []


def test_a_form_on_another_site_cannot_sign_in(hosted, owner):
    body = f'{{"email": "{owner.email}", "password": "{PASSWORD}"}}'
    reply = hosted.stranger().post("/api/v2/account/sign-in", content=body, headers={"Content-Type": "text/plain"})
    assert (reply.status_code, "set-cookie" in reply.headers) == (400, False)


def test_signing_out_ends_that_session_only_and_on_the_server(hosted, owner):
    copy, second = hosted.stranger(), hosted.stranger()
    copy.cookies = owner.cookies
    sign_in(second, owner.email)
    assert copy.get(CSRF).status_code == 200
    owner.v2("account/sign-out")
    assert not owner.cookies
    assert (copy.get(CSRF).status_code, second.get(CSRF).status_code) == (401, 200)


def test_a_session_expires(hosted, owner):
    query = "UPDATE sessions SET expires_at = now() WHERE person = (SELECT id FROM people WHERE email = %s)"
    hosted.sql(query, (owner.email,))
    assert code(owner, "keys/list") == (401, "unauthenticated")


def test_a_wrong_password_and_an_unknown_email_answer_alike(hosted, owner):
    client = hosted.stranger()
    wrong = refusal(client, "account/sign-in", email=owner.email, password="not the password")
    assert wrong == refusal(client, "account/sign-in", email="nobody@example.com", password=PASSWORD)
    assert wrong[0] == 401


def test_failed_attempts_are_throttled_until_the_password_is_reset(hosted, owner):
    with ThreadPoolExecutor(4) as threads:
        tries = threads.map(lambda _: sign_in(hosted.stranger(), owner.email, "wrong").status_code, range(14))
    assert 0 < list(tries).count(401) <= PER_EMAIL_AND_ADDRESS
    while (reply := sign_in(hosted.stranger(), owner.email, "wrong")).status_code == 401:
        pass  # attempts that collided at the limit were refused and not counted
    assert (reply.status_code, reply.json()["error"]["code"]) == (429, "rate_limited")
    assert 0 < int(reply.headers["retry-after"]) <= 15 * 60
    assert sign_in(hosted.stranger(), owner.email).status_code == 429
    assert sign_in(hosted.stranger(), owner.email, **{"X-Forwarded-For": "192.0.2.7"}).status_code == 200

    hosted.cli("reset-password", owner.email.upper(), input="\ufeffa new password\r\n")
    assert owner.get(CSRF).status_code == 401
    assert sign_in(hosted.stranger(), owner.email).status_code == 401
    assert sign_in(hosted.stranger(), owner.email, "a new password").status_code == 200


def test_resetting_the_password_of_nobody(hosted):
    refused = hosted.cli("reset-password", "nobody@example.com", input="a new password\n", check=False)
    assert (refused.returncode, "No account has that email" in refused.stderr) == (1, True)
