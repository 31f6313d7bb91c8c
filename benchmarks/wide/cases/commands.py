"""The command line. The Super Admin uses the socket, and a Member ROTA_URL."""

import json

from benchmarks.wide.calls import Command
from benchmarks.wide.cases.routes import WHOLE_STORE

_SUBMITTED = "{new_submitted[by]}/{new_submitted[name]}"
_LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
_MCP = json.dumps(_LIST).replace("{", "{{").replace("}", "}}") + "\n"

READS = [
    Command(words)
    for words in (
        "list --json",
        "show {job_name}",
        "why {job_name}",
        "runs",
        "stats",
        "inbox",
        "library list",
        "status",
    )
] + [Command("list", grows="It prints every automation.")]

# A read that is one call of a route, which the Members' cases for that route cover.
_PLAIN_READS = (
    "export {job_name}",
    "memory {job_name}",
    "next @daily",
    "webhook {hook}",
    "schema",
    "runs {job_name} --search release",
    "result {graph_run}",
    "logs {noisy_run}",
    "diff {worktree_run}",
    "open {talkative_run} --json",
    "destination list",
    "secret list",
    "library packs",
    "library show {tool}",
    "library check {tool}",
    "machine list",
    "user list",
    "shares",
    "budget",
    "audit",
    "library queue",
    "account show",
    "account token list",
    "account session list",
    "token",
    "models",
    "completion bash",
    "setup",
)

OTHERS = [
    *map(Command, _PLAIN_READS),
    # Automations
    Command("export", grows="It prints every automation."),
    Command("add {new_name} --command true --every 1d"),
    Command("edit {new_job} --every 2d"),
    Command("apply -", "name: {new_name}\ncommand: 'true'\n"),
    Command("enable {new_paused}"),
    Command("pause {new_reminder}"),
    Command("rm {new_job}"),
    Command("trust {new_project[path]} --yes"),
    Command("import pi-schedule {new_pi_schedule[path]} --yes"),
    Command("import pi-web {new_pi_web} --yes"),
    # Runs
    Command("run {command}"),
    Command("run {noisy}", grows="The command prints 100 MB."),
    Command("run {graph}", grows="It has 1,000 steps."),
    Command("cancel {new_waiting}"),
    Command("seen {new_failed}"),
    Command("approve {new_waiting}"),
    Command("reject {new_waiting} --no-wait"),
    Command("retry {new_failed} --no-wait"),
    # Notices, secrets and destinations
    Command("resend {delivered_run}"),
    Command("destination add {new_name} {receiver.url}"),
    Command("destination test {destination}"),
    Command("destination rm {new_destination}"),
    Command("secret set TOKEN", "the {new_name} value"),
    Command("secret rm {new_secret}"),
    # The library
    Command("library new skill {new_name}"),
    Command("library edit {new_skill[name]} more.md --from -", "More."),
    Command("library chat {new_draft[name]} --accept"),
    Command("library rm {new_skill[name]} --yes"),
    Command("library install {new_offer[source]} --name {new_offer[name]} --yes"),
    Command("library update bench/{new_pack} --yes"),
    Command("library uninstall bench/{new_pack}"),
    Command("task run {workflow}"),
    Command("tool run {tool}"),
    # Other machines
    Command("machine add {new_name} {other.url} --token {other.token}"),
    Command("machine token {machine} --token {other.token}"),
    Command("machine rm {new_machine}"),
    # People
    Command("user add {new_name}"),
    Command("user invite {new_user[name]}"),
    Command("user role {new_user[name]} admin"),
    Command("user disable {new_user[name]}"),
    Command("user rm {new_user[name]}"),
    Command("user enable {new_disabled}"),
    Command("account password", "{password}", token="{new_user[token]}"),
    Command("account token add {new_name}"),
    Command("account token revoke {new_token[id]}"),
    Command("account session end {new_session[id]}"),
    Command("share {new_folder} {colleague[name]}"),
    Command("unshare {new_share[path]} {colleague[name]}"),
    # Review
    Command("library copy {new_skill[name]}"),
    Command("library submit {new_own_item}", token="{colleague[token]}"),
    Command("library withdraw {new_submitted[name]}", token="{colleague[token]}"),
    Command(f"library review {_SUBMITTED}"),
    *(
        Command(f"library {verb} {_SUBMITTED} --digest {{new_submitted[digest]}} -m Thanks.")
        for verb in ("approve", "reject", "promote")
    ),
    # The daemon, and this machine
    Command("backup", grows=WHOLE_STORE),
    Command("doctor", grows=WHOLE_STORE),
    Command("prune --older-than 365d"),
    Command("settings set fetch_allow example.org"),
    Command("settings unset fetch_allow"),
    Command("pi install"),
    Command("pi start --json"),
    Command("pi uninstall", needs="{pi_package}"),
    Command("mcp", _MCP),
]
