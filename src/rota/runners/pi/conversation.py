"""Follows one agent's events, writes its log, and says how it ended."""

import asyncio
import contextlib
import json
import re
import time
from dataclasses import replace
from pathlib import Path

from rota.core import contract, limits
from rota.core.redact import StreamRedactor
from rota.core.report import Report
from rota.core.result import Exact, Result
from rota.core.states import Reason, Status, stopped_status
from rota.core.usage import FREE, UNKNOWN, Usage
from rota.runners.job import Job, StepFailure
from rota.runners.pi.bill import Bill
from rota.runners.pi.catalogue import model_id
from rota.runners.pi.rpc import Json
from rota.runners.pi.session_file import call_usage

_LOGGED_CHARS = 2_000
_PROGRESS_SECONDS = 1.0
_SPILL_NAMES = ("pi-bash-", "pi-mcp-")
_BROKEN_OFF = ("aborted", "error")


def text_of(content: object) -> str:
    blocks = content if isinstance(content, list) else []
    return "\n".join(block.get("text", "") for block in blocks if block.get("type") == "text")


class Conversation:
    def __init__(self, job: Job, state: Json) -> None:
        self._job, self._step = job, job.key
        self._model, self._thinking = model_id(state["model"]), state["thinkingLevel"]
        self.bill = Bill(job.meter, state["model"])
        self.report: Report | None = None
        self._last: Json = {}
        self.turn = 0
        self._accepted = False  # the provider has taken the latest call
        self._progress_at = 0.0
        self.failure: StepFailure | None = None  # set when Rota itself ends the agent's turn
        self.used_tools = False
        self._spilt: set[Path] = set()
        self.settled: asyncio.Future[bool] = asyncio.get_running_loop().create_future()  # true if aborted

    @property
    def calls(self) -> list[tuple[str, Json]]:
        """Those of the latest turn: each one's tool and arguments."""
        blocks = self._last.get("content", [])
        return [(block["name"], block["arguments"]) for block in blocks if block.get("type") == "toolCall"]

    @property
    def called_tools(self) -> list[str]:
        return [tool for tool, _ in self.calls]

    @property
    def goes_on(self) -> bool:
        """Whether Pi will call the model again, to show it what its tools returned."""
        return bool(self.called_tools) and self._last.get("stopReason") not in _BROKEN_OFF

    @property
    def _has_finished(self) -> bool:
        """Pi also says `stop` when the provider says that the model has only paused."""
        paused = self._last.get("rawStopReason") == "pause_turn" or self._last.get("endTurn") is False
        return self._last.get("stopReason") == "stop" and not paused and not self.called_tools

    def hear(self, event: Json) -> None:
        log = self._job.log
        match event:
            case {"type": "message_update", "assistantMessageEvent": {"type": kind, "delta": delta}}:
                self.bill.call_writes(delta)
                if kind == "text_delta":
                    log.stream(self._step, "text", delta)
            case {"type": "message_start", "message": {"role": "assistant"} as message}:
                self._accepted = message.get("stopReason") == "pending"
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                self._answered(message)
            case {"type": "message_end", "message": {"role": "toolResult", "usage": usage}}:
                self.bill.tool_used(usage)
            case {"type": "tool_execution_start"}:
                self.used_tools |= event["toolName"] != "report"
                arguments = json.dumps(self._job.redactor.scrub_data(event.get("args")), ensure_ascii=False)
                log.add(self._step, "tool", self._brief(f"{event['toolName']} {arguments}"))
            case {"type": "tool_execution_update"}:
                self._note_spill(event.get("partialResult"))
                self.progressed((event.get("partialResult") or {}).get("content"))
            case {"type": "tool_execution_end"}:
                self._note_spill(event.get("result"))
                text = text_of((event.get("result") or {}).get("content")).rstrip()
                log.add(self._step, "result", self._brief(("Error: " if event.get("isError") else "") + text))
            case {"type": "auto_retry_start"}:
                self._note_retry(str(event.get("errorMessage")))
            case {"type": "summarization_retry_scheduled"}:
                self._summary_failed(str(event.get("errorMessage")))
            case {"type": "compaction_end"} if self.bill.call_is_open:  # Pi also ends one that it never began
                self._compacted(event)
            case {"type": "extension_error"}:
                log.add(self._step, "note", self._brief(f"A Pi extension failed: {event.get('error')}"))
            case {"type": "agent_settled"} if not self.settled.done():
                self.settled.set_result(bool(event.get("aborted")))

    def _note_spill(self, result: object) -> None:
        match result:
            case {"details": {"fullOutputPath": str(path)}} if Path(path).name.startswith(_SPILL_NAMES):
                self._spilt.add(Path(path))

    def remove_spilt_output(self) -> None:
        """Pi puts all of a long output in a temporary file, secrets included, and never removes it."""
        for path in self._spilt:
            with contextlib.suppress(OSError):
                path.unlink()

    def _brief(self, text: str) -> str:
        return self._job.redactor.shown(text, _LOGGED_CHARS)

    def progressed(self, content: object) -> None:
        so_far = text_of(content)
        if so_far and time.monotonic() - self._progress_at >= _PROGRESS_SECONDS:
            self._progress_at = time.monotonic()
            if line := StreamRedactor(self._job.redactor).feed(so_far).rstrip().rpartition("\n")[2]:
                self._job.log.add(self._step, "progress", self._brief(line))

    def _answered(self, message: Json) -> None:
        ended, no_usage = message.get("stopReason"), call_usage(message.get("usage"), priced=False) == UNKNOWN
        if no_usage and not self.bill.call_is_open and ended in _BROKEN_OFF:
            return  # Pi's record of a call that we held back
        self._last, self.turn = message, self.turn + 1
        if text_of(message.get("content")):
            self._job.log.stream(self._step, "text", "\n")
            self._job.log.flush(self._step)
        if no_usage and ended == "error" and not message.get("content") and not self._accepted:
            self.bill.call_refused()  # which providers do not bill
            return
        self.bill.call_ends(message.get("usage"), whole=ended not in _BROKEN_OFF)
        self._model = f"{message['provider']}/{message.get('responseModel') or message['model']}"
        self._thinking = message.get("thinkingLevel") or self._thinking

    def _note_retry(self, error: str) -> None:
        self._job.log.add(self._step, "note", self._brief(f"Pi asks the provider again after: {error}"))

    def _summary_failed(self, error: str) -> None:
        """Pi tells nothing of the attempt but its error, which starts with the HTTP status if it was refused."""
        self._note_retry(error)
        if not re.match(r"[45]\d\d\b", error):
            self.bill.call_repeats()

    def _compacted(self, event: Json) -> None:
        summary = event.get("result") or {}
        self.bill.call_ends(summary.get("usage"), whole=True)
        note = "Pi summarised the conversation to fit the model's context." if summary else event.get("errorMessage")
        if note:
            self._job.log.add(self._step, "note", self._brief(note))

    def result(self, stop: Reason | None, lost: str | None) -> Result:
        """`lost` says why Pi never settled. Pi reports failures as successes; only the last message tells."""
        if self.bill.call_is_open:
            self.bill.call_ends(None, whole=False)
        answer, ended = text_of(self._last.get("content")).strip(), self._last.get("stopReason")
        settled = self.settled.done() and not self.settled.result()
        finished = settled and self._has_finished
        shown = self._job.redactor.shown(answer, limits.OUTPUT_CHARS) or None
        result = Result(
            Status.FAILED, output=shown, model=self._model, thinking=self._thinking, usage=self._final_usage()
        )

        def failed(reason: Reason, error: str) -> Result:
            return replace(result, reason=reason, error=self._job.error(error))

        if self.report:
            return self._reported(result, self.report)
        if self.failure:
            return failed(self.failure.reason, str(self.failure))
        if stop and not finished:
            return replace(result, status=stopped_status(stop), reason=stop)
        if lost:
            return failed(Reason.PI_EXITED, lost)
        if ended == "error":
            return failed(Reason.PROVIDER, f"The provider failed: {self._last.get('errorMessage') or 'no cause given'}")
        if ended == "length":
            return failed(Reason.TRUNCATED, "The answer was cut off at the model's length limit.")
        if not finished or not answer:
            return failed(Reason.NO_ANSWER, "The agent ended without an answer.")
        if contract.says_nothing(answer):
            return replace(result, status=Status.COMPLETED, verdict="nothing")
        if self._job.definition.output_schema is not None:
            return failed(Reason.NO_DATA, "The agent answered without reporting data that fits the output_schema.")
        return replace(result, status=Status.COMPLETED, verdict="ok", exact=self._exact(answer, None))

    def _exact(self, output: str, data: object) -> Exact | None:
        return Exact.of(output, data) if self._job.step.piped else None

    def _reported(self, result: Result, report: Report) -> Result:
        redactor = self._job.redactor
        result = replace(
            result,
            verdict=report.status,
            output=redactor.shown(report.text or report.summary, limits.OUTPUT_CHARS),
            exact=self._exact(report.text or report.summary, report.data),
            summary=redactor.scrub(report.summary),
            data=redactor.scrub_data(report.data),
            remember=None if report.remember is None else redactor.scrub(report.remember),
        )
        if report.status == "blocked":
            return replace(
                result, reason=Reason.BLOCKED, error=self._job.error(f"The agent was blocked: {report.summary}")
            )
        return replace(result, status=Status.COMPLETED)

    def _final_usage(self) -> Usage:
        """If the provider was asked and gave no figures at all, they are unknown."""
        return UNKNOWN if self.bill.usage == FREE and self._last else self.bill.usage
