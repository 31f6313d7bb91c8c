"""What one agent's model calls have used, and their charges against the run's budgets."""

from dataclasses import replace

from rota.core.budget import Spend
from rota.core.usage import FREE, UNKNOWN, Usage, total
from rota.runners.job import Meter
from rota.runners.pi.catalogue import is_priced
from rota.runners.pi.rpc import Json
from rota.runners.pi.session_file import call_usage

_CHARS_A_TOKEN = 4


class Bill:
    def __init__(self, meter: Meter, model: Json) -> None:
        self._meter, self._priced = meter, is_priced(model)
        self._rates: Json = model["cost"] if self._priced else {"input": 0, "output": 0}
        self._prepaid: Spend | None = None
        self._written_chars = 0
        self.usage = FREE

    @property
    def call_is_open(self) -> bool:
        return self._prepaid is not None

    def call_begins(self, chars: int) -> None:
        """Its estimate is charged first, and put right when it ends, so that a crash cannot make it free."""
        self._prepaid, self._written_chars = self._estimate(chars, "input"), 0
        self._meter.charge(self._prepaid)

    def call_writes(self, text: str) -> None:
        self._written_chars += len(text)

    def call_ends(self, reported: Json | None, *, whole: bool) -> None:
        """Some providers give the input's figures first, and the output's only at the end of a `whole` answer."""
        usage, written = call_usage(reported, self._priced), self._estimate(self._written_chars, "output")
        if usage == UNKNOWN:
            spend = (self._prepaid or Spend()) + written
        elif not whole and (usage.output or 0) * 2 < written.tokens:
            usage, spend = replace(usage, partial=True), self._spend(usage) + written
        else:
            spend = self._spend(usage)
        self.usage = total([self.usage, usage])
        self._settle(spend)

    def call_repeats(self) -> None:
        """The estimate stands for the attempt that failed, and is charged again for the next."""
        self.usage = total([self.usage, UNKNOWN])
        self._meter.charge(self._prepaid or Spend())

    def call_refused(self) -> None:
        self._settle(Spend())

    def tool_used(self, reported: Json) -> None:
        """An extension's tool, such as a subagent, can say what its own model calls used."""
        if (usage := call_usage(reported, priced=False)) != UNKNOWN:
            self.usage = total([self.usage, usage])
            self._meter.charge(self._spend(usage))

    def _settle(self, spend: Spend) -> None:
        owed, self._prepaid, self._written_chars = spend - (self._prepaid or Spend()), None, 0
        self._meter.charge(owed)

    def _estimate(self, chars: int, rate: str) -> Spend:
        tokens = chars // _CHARS_A_TOKEN
        return self._spend(Usage(tokens, cost_micros=round(tokens * self._rates[rate]) if self._priced else None))

    @staticmethod
    def _spend(usage: Usage) -> Spend:
        return Spend(usage.cost_micros or 0, usage.tokens, usage.tokens if usage.cost_micros is None else 0)
