"""The pure rules. Nothing here resolves a name or opens a connection."""

from ipaddress import ip_address, ip_network

import pytest

from events.errors import Invalid
from memfold.settings import load_settings
from workers.webhooks.addresses import parse_url, permitted
from workers.webhooks.courier import backoff

NOT_PUBLIC = """
    127.0.0.1 127.255.255.254 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.0.1 100.64.0.1
    192.0.0.9 192.0.0.192 192.0.2.1 198.18.0.1 224.0.0.1 239.1.1.1 240.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%eth0 fc00::1 fd12::1 fec0::1 ff02::1 ff0e::1 2001:db8::1 2001::1 100::1
    ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::ffff:0.0.0.0 ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1
    2002:7f00:1::1
"""
PUBLIC = "11.0.0.1 172.15.255.255 172.32.0.1 100.128.0.1 2a00::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1"


def kept(addresses, allowed=""):
    found = permitted(map(ip_address, addresses.split()), [ip_network(network) for network in allowed.split()])
    return [addresses.split()[list(map(ip_address, addresses.split())).index(one)] for one in found]


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_is_refused(address):
    with pytest.raises(Invalid, match="MEMFOLD_WEBHOOK_ALLOWED_NETWORKS"):
        kept(address)


def test_of_a_hosts_addresses_only_the_public_ones_are_used():
    assert kept(NOT_PUBLIC + PUBLIC) == PUBLIC.split()


def test_the_operator_allows_networks_and_no_more():
    assert kept(NOT_PUBLIC, "127.0.0.1 fd00::/8") == ["127.0.0.1", "fd12::1", "::ffff:127.0.0.1"]


def test_the_setting(monkeypatch):
    monkeypatch.setenv("MEMFOLD_WEBHOOK_ALLOWED_NETWORKS", "10.1.0.0/16, ::1")
    assert load_settings(None).webhook_allowed_networks == (ip_network("10.1.0.0/16"), ip_network("::1/128"))
    monkeypatch.setenv("MEMFOLD_WEBHOOK_ALLOWED_NETWORKS", "true")
    with pytest.raises(Invalid, match="MEMFOLD_WEBHOOK_ALLOWED_NETWORKS: list addresses or networks"):
        load_settings(None)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        *((url, "whole http") for url in ("", "example.com/a", "ftp://example.com", "http://", "http://[::1")),
        *((f"http://example.com{rest}", "whole http") for rest in (":0", ":70000", "/\n", "/\0", "/\ud800")),
        ("https://ann:secret@example.com", "password"),
        ("https://example.com/" + "é" * 400, "2000 characters"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_url_is_explained(url, cause):
    with pytest.raises(Invalid, match=cause):
        parse_url(url)


def test_a_url_in_another_script_is_kept_in_ascii():
    assert str(parse_url("HTTPS://Bücher.example/ü b")) == "https://xn--bcher-kva.example/%C3%BC%20b"


def test_the_wait_doubles_up_to_an_hour_and_heeds_the_endpoint():
    for failures, longest in ((1, 1), (2, 2), (6, 32), (13, 3600), (5000, 3600)):
        assert 0.8 * longest <= backoff(failures) <= longest
    assert (backoff(1, asked=120), backoff(1, asked=10**9)) == (120, 3600)
