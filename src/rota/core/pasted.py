"""Text as it comes from the clipboard, or from a file that any editor saved."""

import re


def with_line_feeds(text: str) -> str:
    return re.sub("\r\n?", "\n", text)


def secret_in(text: str) -> str:
    """Less the blanks that came with it. Nobody can see them afterwards, and they would spoil a key."""
    value = with_line_feeds(text).rstrip()
    return value if "\n" in value.lstrip() else value.lstrip()
