"""The parts of a sandbox's proxy by themselves. The conformance suite has them at work."""

import asyncio
import random
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sandboxes.servers import Greeter

from rota.runners.sandbox.proxy import Proxy, Refusal, Request, parse
from rota.runners.sandbox.tunnels import Tunnels


def test_a_request_names_one_server_and_is_passed_on_without_what_was_for_the_proxy():
    assert parse(b"CONNECT [::1]:22 HTTP/1.1\r\n\r\n") == Request("::1", 22, None)
    head = b"GET http://me:pw@site.test?q HTTP/1.1\r\nProxy-Authorization: x\r\nconnection: keep-alive\r\nA: b\r\n\r\n"
    assert parse(head) == Request("site.test", 80, b"GET /?q HTTP/1.1\r\nA: b\r\nConnection: close\r\n\r\n")
    for line in ("CONNECT site.test", "CONNECT a:65536", "CONNECT a\n:1", "GET /", "GET file:///a", "GET http://a:0/"):
        with pytest.raises(Refusal, match="takes CONNECT"):
            parse(f"{line} HTTP/1.1\r\n\r\n".encode())


@given(st.sampled_from([b"CONNECT ", b"GET http://"]), st.text("a1.:[]@/%\r\n \0é", max_size=12))
def test_any_target_is_read_or_refused(method, target):
    try:
        request = parse(b"%s%s HTTP/1.1\r\n\r\n" % (method, target.encode()))
    except Refusal:
        return
    assert set(request.host) <= set("a1.:") and 0 < request.port < 65536


def test_a_companys_proxy_is_given_the_address_and_its_password_and_no_error_shows_that():
    async def through(url):
        reader, writer = await Proxy("[]", None, url).through_onward("::1", 443)
        first = await reader.read()
        writer.close()
        return first

    with Greeter(b"HTTP/1.1 200 OK\r\n\r\nfirst") as willing, Greeter(b"HTTP/1.1 407 Who?\r\n\r\n") as unwilling:
        assert asyncio.run(through(f"me:p%40ss@{willing.address}")) == b"first"
        assert willing.heard.startswith(b"CONNECT [::1]:443 HTTP/1.1\r\n") and b"Basic bWU6cEBzcw==" in willing.heard
        with pytest.raises(ValueError, match="answered 407"):
            asyncio.run(through(f"http://{unwilling.address}"))
    for url in ("http://me:hunter2/x@proxy.invalid", "socks5://me:hunter2@proxy.invalid", "http://[hunter2"):
        with pytest.raises(ValueError, match=r"^the proxy that sandbox_env names is no http or https URL$"):
            asyncio.run(through(url))


def test_tunnels_carry_both_ways_at_once_and_one_that_is_not_read_holds_up_no_other():
    async def echo(reader, writer, _):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        writer.close()

    async def journey():
        to_proxy, to_relay = asyncio.StreamReader(), asyncio.StreamReader()
        relay, proxy = Tunnels(to_proxy.feed_data), Tunnels(to_relay.feed_data)
        tasks = [asyncio.create_task(relay.listen(to_relay)), asyncio.create_task(proxy.listen(to_proxy, echo))]

        async def send(data):
            near, (reader, writer) = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
            tasks.append(asyncio.create_task(relay.carry(*near)))
            writer.write(data)
            writer.write_eof()
            return reader, writer

        _, unread = await send(bytes(20 << 20))
        for size in (0, 1, 3 << 20):
            reader, writer = await send(data := random.Random(size).randbytes(size))
            assert await reader.read() == data
            writer.close()
        assert unread.transport.get_write_buffer_size() > 10 << 20
        unread.transport.abort()
        await asyncio.gather(*tasks[2:])

    asyncio.run(asyncio.wait_for(journey(), 60))
