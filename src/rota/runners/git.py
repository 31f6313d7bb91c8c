"""Git's command line, for a repository whose content must not get to run."""

_NO_PROGRAMS = ("core.hooksPath=/dev/null", "core.fsmonitor=false")


def git_command(*settings: str) -> list[str]:
    """Up to the subcommand. Each setting is like `gc.auto=0`."""
    return ["git", *(word for setting in (*_NO_PROGRAMS, *settings) for word in ("-c", setting))]
