"""`rota web`: the dashboard as a process of its own."""

import os

import click

from rota.cli.common import json_option
from rota.cli.daemon import announce, read_token
from rota.client import Client
from rota.core.errors import NotFound
from rota.home import Home


def _token_of(client: Client) -> str:
    """The token of the daemon that `client` reaches."""
    if isinstance(target := client.transport.target, Home):
        return read_token(target)
    if not client.transport.token:
        raise NotFound(f"Set ROTA_TOKEN to the token of the daemon at {target}. `rota token` prints it there.")
    return client.transport.token


@click.command("web")
@click.option("--port", type=click.IntRange(0, 65535), default=7683, show_default=True, help="0 picks a free one.")
@json_option
def web_command(port: int, as_json: bool) -> None:
    """Serve the dashboard apart from the daemon.

    The daemon serves the same pages itself. This process can restart without touching a run, stays up while the
    daemon is down, and with ROTA_URL and ROTA_TOKEN shows a daemon on another machine.
    """
    from rota.app import serve_pages
    from rota.cli.installing import install_apart
    from rota.runners.runtime import Runtime
    from rota.settings import load_settings

    client, settings = Client.from_environment(), load_settings(Home.from_environment())
    token = _token_of(client)
    install_apart(Runtime(settings))

    def ready(url: str) -> None:
        announce("The dashboard is up", {"url": url, "pid": os.getpid()}, token, as_json=as_json)

    serve_pages(client, token, settings, port, ready)
