"""A transcript as a page shows it: each tool call together with its result."""

from dataclasses import dataclass

from rota.core.log_views import Message
from rota.web import text


@dataclass
class Turn:
    message: Message
    result: Message | None = None  # of a tool call

    @property
    def gist(self) -> str:
        said = self.message["text"]
        if self.message["kind"] == "tool":
            return " ".join(said[:300].strip("{}").split())
        return text.gist(said.partition("Your task:\n")[2] or said)


def turns_of(messages: list[Message]) -> list[Turn]:
    turns: list[Turn] = []
    calls: dict[str | None, Turn] = {}
    for message in messages:
        if message["kind"] == "result" and message["call"] in calls:
            calls.pop(message["call"]).result = message
            continue
        turns.append(Turn(message))
        if message["kind"] == "tool":
            calls[message["call"]] = turns[-1]
    return turns
