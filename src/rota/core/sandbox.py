"""What a step or a tool call may reach, as plain data. The machine that executes it turns this into mounts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sandbox:
    user: str
    workspace: str
    network: bool = False  # public addresses, through a proxy
    host_network: bool = False  # the machine's own instead, with nothing between
    allowed: tuple[str, ...] = ()  # the `fetch_allow` setting
    search: str | None = None  # the `searxng_url` setting, whose server is reached too
    confined: bool = False  # it is a Member's, so no setting of theirs may widen it
    items: tuple[str, ...] = ()  # the folders of the tools and skills that it names, and of their dependencies
    paths: tuple[str, ...] = ()  # its `allow_paths`, in full
    note: str | None = None  # why, for the log of a run that has a Member's part
    guest: str | None = None  # such a run is not a Member's own, and this names the home that it gets instead
    offline: tuple[str, ...] = ()  # tools that ask for the network on a Member's word alone, and so do not get it

    @property
    def proxied(self) -> bool:
        return self.network and not self.host_network

    @property
    def quarters(self) -> str:
        """Whose home, worktrees and library are inside: a path in the folder of users."""
        return f"{self.user}/guests/{self.guest}" if self.guest else self.user
