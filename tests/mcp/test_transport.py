"""What `/mcp` does before any tool: origins, broken JSON and the address with a slash."""

import pytest

from events.errors import Invalid
from memfold.settings import load_settings

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
PAGE = "https://app.example.com"


@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
def test_a_foreign_origin_is_refused_and_broken_json_is_a_parse_error(api, path):
    def ping(**headers):
        return api.post(path, json=PING, headers=HEADERS | headers)

    assert ping().json()["result"] == ping(Origin=api.url).json()["result"] == {}
    for origin in (PAGE, "null", f"{api.url}0"):
        assert ping(Origin=origin).status_code == 403 and "MEMFOLD_MCP_ORIGINS" in ping(Origin=origin).text
    assert ping(Origin="http://rebound.example", Host="rebound.example").status_code == 403
    assert api.get(path, headers=HEADERS).status_code == 405
    for broken in (b"{", b"", b'"\xff"'):
        reply = api.post(path, content=broken, headers=HEADERS)
        assert (reply.status_code, reply.json()["id"], reply.json()["error"]["code"]) == (400, None, -32700)


def test_a_listed_origin_is_let_in(deploy):
    deployment = deploy(mcp_origins=f"http://localhost:6274, {PAGE}/")
    deployment.start_api()
    api, asking = deployment.client(), {"Access-Control-Request-Method": "POST", "Origin": PAGE}
    for reply in (api.options("/mcp", headers=asking), api.post("/mcp", json=PING, headers=HEADERS | {"Origin": PAGE})):
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, PAGE)
    assert api.post("/mcp", json=PING, headers=HEADERS | {"Origin": f"{PAGE}.evil.example"}).status_code == 403
    assert "access-control-allow-origin" not in api.get("/v1/status", headers={"Origin": PAGE}).headers


@pytest.mark.parametrize("listed", ["*", "app.example.com", f"{PAGE}/page"])
def test_what_is_no_origin_is_refused_at_start(monkeypatch, listed):
    monkeypatch.setenv("MEMFOLD_MCP_ORIGINS", listed)
    with pytest.raises(Invalid, match="MEMFOLD_MCP_ORIGINS"):
        load_settings(None)
