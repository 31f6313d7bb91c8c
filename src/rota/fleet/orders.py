"""Turns a job into what a worker is sent: that step's own secrets and items, and no others."""

import json
import os
from dataclasses import replace

from rota.core import limits
from rota.core.errors import Refused
from rota.core.result import Result
from rota.fleet.messages import Files, Needed, Order
from rota.library.files import on_disk
from rota.library.items import Item
from rota.runners.job import Job
from rota.service import toolbox
from rota.service.context import Context
from rota.service.lifecycle import Claim

_OF_THE_WHOLE_RUN = {"steps", "inputs", "budget", "env", "with_"}  # no runner reads these


def items_of(claim: Claim, job: Job) -> dict[str, tuple[Item, str]]:
    """By the name that the step knows it by, each with the digest that it had when the run began."""
    digests = json.loads(claim.digests)
    keys = [f"tool:{name}" for name in job.tools] + [skill.key for skill in job.skills]
    return {key: (claim.items[key], digests[key]) for key in keys}


async def order_for(ctx: Context, claim: Claim, job: Job, workspace: str) -> Order:
    if claim.barred:  # it has neither its secrets nor its sandbox
        raise Refused(str(claim.barred))
    items = [await _needed(ctx, job, item, digest) for item, digest in items_of(claim, job).values()]
    given: Result | None = job.task.given
    if given and job.step.kind != "command":  # only a command reads the exact output
        given = replace(given, exact=None)
    step = replace(job.step, inputs={}, env={}, arguments={}, retry=None, agent={})
    own = [*job.variables.values(), *(value for item in items for value in item.variables.values())]
    own.append(given.exact.output if given and given.exact else "")
    return Order(
        run_id=job.run_id,
        automation_id=job.automation_id,
        workspace=workspace,
        definition=job.definition.model_dump(exclude=_OF_THE_WHOLE_RUN),
        task=replace(job.task, step=step, given=given),
        secrets=dict(job.secrets),
        hidden=[secret for secret in job.redactor.secrets if any(secret in value for value in own)],
        memory=job.memory,
        items=items,
        sandbox=job.sandbox,
    )


async def _needed(ctx: Context, job: Job, item: Item, digest: str) -> Needed:
    env = {**job.variables, **job.env}
    variables = await toolbox.variables_for(ctx, item, env, job.sandbox) if item.kind == "tool" else {}
    with on_disk():
        executables = [name for name, status in item.entries().items() if status.st_mode & 0o100]
    return Needed(
        kind=item.kind,
        name=item.name,
        scope=item.scope,
        confined=item.confined,
        folder_name=os.path.basename(item.folder),
        digest=digest,
        executables=executables,
        variables=variables,
    )


def files_for(item: Item) -> Files:
    files, room = {}, limits.PACK_BYTES
    with on_disk():
        for name in item.entries():
            files[name] = item.files.disk.read(f"{item.folder}/{name}", room + 1)
            if (room := room - len(files[name])) < 0:
                raise Refused(f"It is too large to send to a worker; the limit is {limits.PACK_BYTES >> 20} MiB.")
    return Files(files=files)
