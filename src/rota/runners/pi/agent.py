"""Runs one prompt in a fresh session of real Pi."""

import asyncio
import contextlib
import time
from dataclasses import replace
from typing import Any

from rota.core import contract
from rota.core.graph import Wake
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.runners.job import LEFTOVER_GRACE, Job, StepFailure, Stopped, unconfirmed
from rota.runners.pi.catalogue import model_failure, select_model
from rota.runners.pi.conversation import Conversation
from rota.runners.pi.inside import InsideTools
from rota.runners.pi.launch import Launch
from rota.runners.pi.pool import Pool
from rota.runners.pi.referee import Referee
from rota.runners.pi.rpc import Json, PiGone, PiRefused, Rpc
from rota.runners.pi.session_file import forget_secrets, session_path
from rota.runners.pi.spare import Spare


async def run_agent(job: Job, launch: Launch, pool: Pool, grace: float, inside: InsideTools | None) -> Result:
    spare, state = await pool.take(launch, launch.session_folder(job.cwd), job.unless_stopped)
    try:
        state = await job.unless_stopped(select_model(spare.rpc, state, job.definition, launch.folder))
        if job.stop.done():
            raise Stopped
        spare.give_session(session_path(job.folder, job.key))
        # From here on the prompt may have been acted on, so nothing is tried a second time.
        return await _converse(job, spare, state, pool, grace, inside)
    except BaseException as error:
        pool.retire(spare)
        if isinstance(error, PiGone | OSError):
            raise StepFailure(Reason.START, f"The agent could not start. {error}") from None
        raise


async def _converse(
    job: Job, spare: Spare, state: Json, pool: Pool, grace: float, inside: InsideTools | None
) -> Result:
    rpc, conversation = spare.rpc, Conversation(job, state)
    rpc.listener = referee = Referee(job, spare.launch, conversation, inside)
    polled = isinstance(job.step.when, Wake)
    prompt = contract.frame(
        job.task.text,
        job.definition,
        run_id=job.run_id,
        automation_id=job.automation_id,
        memory=job.memory,
        woken_by=job.task.given if polled else None,
        given=None if polled else job.task.given,
        sandboxed=job.sandbox is not None,
    )
    accepted = rpc.call("prompt", message=prompt)
    lost, leftover_grace = None, LEFTOVER_GRACE
    try:
        if (await job.unless_stopped(accepted))["disposition"] != "started":
            raise StepFailure(Reason.START, "A Pi extension took the prompt, so the agent never started.")
        await job.unless_stopped(_settled(rpc, conversation))
    except PiRefused as refusal:
        raise await model_failure(rpc, state, job.definition, spare.launch.folder, f"Pi refused: {refusal}") from None
    except PiGone as gone:
        lost = str(gone)
    except Stopped:
        force_at, sweep = time.monotonic() + grace, None
        with contextlib.suppress(TimeoutError, PiGone, PiRefused):
            async with asyncio.timeout(grace):
                await accepted  # Pi ignores an abort that comes with the prompt
                aborted = rpc.call("abort")
                if conversation.used_tools:  # Pi waits 100 ms for a process that left its group and holds the output
                    sweep = asyncio.create_task(rpc.process.sweep(force_at - time.monotonic()))
                await aborted
                await _settled(rpc, conversation)
        if sweep:
            await sweep  # never cut short: the keeper's answer would be taken for that to the next order
        leftover_grace = max(force_at - time.monotonic(), 0)
    rpc.listener = None
    result = conversation.result(job.stop.result() if job.stop.done() else None, lost)

    settled = conversation.settled.done() and not rpc.process.exited.done()
    if settled and job.definition.keep_processes and not inside and not job.stop.done():
        confirmed, clean = await spare.leave(), False
    elif settled and spare.launch.reusable:
        confirmed = not conversation.used_tools or await rpc.process.sweep(leftover_grace)
        clean = confirmed and result.status is Status.COMPLETED and not job.secrets
    else:
        confirmed, clean = await spare.end(leftover_grace), False
    if clean:
        pool.give_back(spare, used=True, size=referee.process_size)
    else:
        pool.retire(spare)
    conversation.remove_spilt_output()
    forget_secrets(session_path(job.folder, job.key), job.redactor.secrets)
    confirmed &= not inside or await inside.end(leftover_grace)
    if await referee.served_calls_ended() and confirmed:
        return result
    return replace(
        unconfirmed(), output=result.output, model=result.model, thinking=result.thinking, usage=result.usage
    )


async def _settled(rpc: Rpc, conversation: Conversation) -> None:
    endings: list[asyncio.Future[Any]] = [conversation.settled, rpc.process.exited]
    await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    if not conversation.settled.done():
        raise rpc.gone()
