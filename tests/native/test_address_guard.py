"""The guard as a pure function. Nothing here opens a connection."""

import json
from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

PRIVATE_V4 = ["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"]
PRIVATE_V4 += ["192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/4", "240.0.0.0/4", "168.63.129.16/32"]
PRIVATE_V6 = ["::/96", "fc00::/7", "fe80::/10", "fec0::/10", "ff00::/8", "64:ff9b:1::/48", "2001:db8::/32"]


@pytest.fixture(scope="module")
def addresses(load):
    return load("web-fetch").addresses


def within(networks):
    return st.one_of(st.ip_addresses(network=network) for network in networks)


def spellings(v4):
    return [v4, *map(IPv6Address, (f"::ffff:{v4}", f"64:ff9b::{v4}", 0x2002 << 112 | int(v4) << 80))]


@given(within(PRIVATE_V4))
def test_a_private_address_is_not_public_in_any_ipv6_spelling(addresses, address):
    assert not any(map(addresses.is_public, spellings(address)))


@given(within(PRIVATE_V6))
def test_local_and_special_ipv6_addresses_are_not_public(addresses, address):
    assert not addresses.is_public(address)


def test_the_neighbours_of_the_private_ranges_are_public(addresses):
    for text in ("9.255.255.255", "11.0.0.0", "172.15.255.255", "172.32.0.0", "100.128.0.0", "169.255.0.0"):
        assert all(map(addresses.is_public, spellings(ip_address(text)))), text
    assert addresses.is_public(ip_address("2a00::1"))


@pytest.mark.parametrize(
    ("allow", "host", "answers", "permitted"),
    [
        ([], "mixed.test", ["10.0.0.1", "11.0.0.1"], ["11.0.0.1"]),
        (["Wiki.LAN."], "wiki.lan", ["10.0.0.1", "fd00::1"], ["10.0.0.1", "fd00::1"]),
        (["bücher.lan"], "xn--bcher-kva.lan.", ["10.0.0.1"], ["10.0.0.1"]),
        ([" 10.1.2.3/16 "], "wiki.lan", ["10.2.0.1", "10.1.9.9"], ["10.1.9.9"]),
        (["10.0.0.1"], "wiki.lan", ["::ffff:10.0.0.1"], ["::ffff:10.0.0.1"]),
        (["[::1]"], "localhost", ["::1", "127.0.0.1"], ["::1"]),
        (["[::1]:80", "127.0.0.1:81"], "localhost", ["::1", "127.0.0.1"], ["::1"]),
        (["wiki.lan:81", "10.1.0.0/16:80"], "wiki.lan", ["10.2.0.1", "10.1.9.9"], ["10.1.9.9"]),
    ],
)
def test_the_setting_opens_just_what_it_names(addresses, allow, host, answers, permitted):
    assert addresses.Guard.read(json.dumps(allow)).permitted(host, answers, 80) == permitted


@pytest.mark.parametrize("host", ["sub.wiki.lan", "wiki.lan.other.test", "mywiki.lan"])
def test_a_name_does_not_open_names_like_it(addresses, host):
    with pytest.raises(addresses.FetchError, match=f"{host} leads to 10.0.0.1.*fetch_allow"):
        addresses.Guard.read('["wiki.lan"]').permitted(host, ["10.0.0.1"], 80)


def test_the_machines_own_public_address_is_refused_until_it_is_named(addresses):
    own = frozenset([ip_address("11.0.0.1")])
    for address in map(str, spellings(*own)):
        with pytest.raises(addresses.FetchError, match="this machine's own address"):
            addresses.Guard.read("", own).permitted("site.test", [address], 443)
    assert addresses.Guard.read('["site.test:443"]', own).permitted("site.test", ["11.0.0.1"], 443) == ["11.0.0.1"]
    assert ip_address("127.0.0.1") in addresses.own_addresses()


def test_a_servers_url_opens_its_port_and_no_other(addresses):
    guard = addresses.Guard().opened_to("https://search.lan/path").opened_to("http://[").opened_to(None)
    assert guard.permitted("search.lan", ["10.0.0.1"], 443) == ["10.0.0.1"]
    with pytest.raises(addresses.FetchError, match=r"add search\.lan:80 to"):
        guard.permitted("search.lan", ["10.0.0.1"], 80)


@pytest.mark.parametrize("setting", ["wiki.lan", '"wiki.lan"', '["http://wiki.lan"]', '["*.lan"]', '["10.0.0.0/99"]'])
def test_a_setting_that_cannot_be_read_is_named(addresses, setting):
    with pytest.raises(addresses.FetchError, match="fetch_allow"):
        addresses.Guard.read(setting)
