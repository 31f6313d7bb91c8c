"""A report that comes with other calls was written before they could fail, so it is sent back."""

import json

from rota.runners.pi.conversation import Conversation
from rota.runners.pi.rpc import Json

_MOST = 5


class EarlyReports:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._turns: set[int] = set()  # whose report was sent back
        self._first_made: dict[str, int] = {}  # the turn of each call that came with one

    @property
    def are_endless(self) -> bool:
        return len(self._turns) >= _MOST

    def sends_back(self) -> bool:
        """The report of the latest turn. Some models send one call twice, and that is still one report."""
        calls = self._conversation.calls
        if calls and all(call == ("report", calls[0][1]) for call in calls):
            return False
        self._turns.add(self._conversation.turn)
        return True

    def holds_back(self, tool: str, arguments: Json) -> bool:
        """A model may answer an error by sending its whole turn again, which must not post or pay a second time."""
        if tool == "report" or "report" not in self._conversation.called_tools:
            return False
        turn = self._conversation.turn
        return self._first_made.setdefault(json.dumps([tool, arguments], sort_keys=True), turn) < turn
