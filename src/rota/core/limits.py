"""Every stated limit. docs/limits.md lists them, under these headings and with these remarks."""

from datetime import timedelta

# Definitions
NAME_CHARS = 100
DESCRIPTION_CHARS = 2_000
PROMPT_CHARS = 100_000
COMMAND_CHARS = 30_000  # at four bytes each, still under Linux's 128 KiB for one argument
NOTIFY_CHARS = 10_000
PATH_CHARS = 4_096
VALUE_CHARS = 200  # schedules, durations, model ids and the like
LIST_ITEMS = 100  # in a key that takes a list

# YAML and requests
YAML_BYTES = 4 << 20
YAML_DEPTH = 20
YAML_ALIASES = 100
YAML_NODES = 200_000
BODY_BYTES = 2 << 20  # of an API request
PAGE_ITEMS = 1_000  # in one answer of the API

# Times
SHORTEST_INTERVAL = timedelta(minutes=1)
SHORTEST_DELAY = timedelta(seconds=1)
LONGEST_DURATION = timedelta(days=3660)
LONGEST_TIMEOUT = timedelta(hours=24)
AGENT_TIMEOUT = timedelta(minutes=60)  # the default
COMMAND_TIMEOUT = timedelta(seconds=60)  # the default

# People
USERS = 1_000
USER_NAME_CHARS = 32
TOKENS_A_USER = 100
SESSIONS_A_USER = 100  # one more ends the oldest
SESSION_LIFE = timedelta(days=30)
LINK_LIFE = timedelta(minutes=15)  # of a sign-in link
UNSAVED_LIFE = timedelta(hours=1)  # of a session that began while the store could not be written
INVITATION_LIFE = timedelta(days=7)
SHORTEST_PASSWORD = 10
PASSWORD_CHARS = 1_000
SIGN_IN_TRIES = 5  # wrong passwords for one name from one address
SIGN_IN_TRIES_A_NAME = 20  # from all addresses where that person has not signed in before
SIGN_IN_TRIES_AN_ADDRESS = 20  # for all names that have not signed in there before
SIGN_IN_PAUSE = timedelta(minutes=1)  # after which there is one more try
SIGN_INS_AT_ONCE = 16  # passwords that wait to be checked
KNOWN_ADDRESSES = 20  # remembered for each person
AUDIT_LIFE = timedelta(days=365)  # the least for which pruning leaves an entry of the audit log

# Runs and their output
QUEUED_MANUAL_RUNS = 1_000  # waiting at once
OUTPUT_CHARS = 64_000  # kept in history
LISTED_OUTPUT_CHARS = 2_000  # in a list of runs
ERROR_CHARS = 4_000
MODEL_INPUT_CHARS = 32_000  # of a command's output, or of one value in a prompt
TOOL_RESULT_CHARS = 200_000  # given to an agent, or by `rota tool run`
LOG_HEAD_CHARS = 4_000_000  # kept from the start of a run's log
LOG_TAIL_CHARS = 200_000  # kept from its end

# Outcomes and secrets
SUMMARY_CHARS = 2_000  # of an agent's report
DATA_BYTES = 256_000  # of an agent's structured result
SCHEMA_BYTES = 20_000  # an `output_schema`
MEMORY_CHARS = 8_000  # of an automation's notes between runs
WATCHED_CHARS = 1_000_000  # of an output that `wake_on: change` keeps, to show what changed
DIFF_CHARS = 1_000_000  # shown of a worktree's changes; its branch has all
SECRET_CHARS = 16_000
RETIRED_SECRETS = 100  # replaced or removed values that are still redacted
SHORTEST_SECRET = 4  # a shorter value would be redacted out of ordinary words
FAILURES_TO_PAUSE = 5  # in a row

# Members, projects and agents' jobs
WORKSPACES_A_MEMBER = 200
TOOL_CALLS_A_MEMBER = 8  # at once, outside runs
PROJECT_FILES = 1_000  # in one workspace's `.rota`
PROJECT_FILE_BYTES = 512 << 10
AGENT_JOBS_A_MINUTE = 10
AGENT_JOBS_A_SCOPE = 50

# Workflows
STEPS = 1_000  # in one graph, counting those of what it uses
NESTING = 5  # of `uses`
FAN_OUT = 1_000  # items of one `for_each`
PARALLEL = 64  # items of one `for_each` at once
TASKS = 10_000  # steps that one run executes, counting each item
RETRIES = 20  # of one step
EXPRESSION_CHARS = 2_000
EXPRESSION_ROUNDS = 10_000  # of the loops in one expression, which runs on the daemon's one thread
EXPRESSION_BYTES = 256 << 20  # of all the values that one expression makes
EVALUATION_TIME = timedelta(seconds=10)  # of CPU, for one expression, or one check against an `output_schema`
STEP_OUTPUT_BYTES = 16 << 20  # of an output that is handed on
RUN_OUTPUT_BYTES = 256 << 20  # of all the outputs that one run hands on
VARIABLE_BYTES = 120_000  # of one value in `env`
ARGUMENT_BYTES = 256_000  # of `with`, or of a run's inputs and event
APPROVAL_WAIT = timedelta(days=7)  # the default
TOOL_TIMEOUT = timedelta(minutes=10)  # the default

# Sandboxes
SANDBOX_MOUNTS = 200  # writable ones
SANDBOX_CONNECTIONS = 128  # at once, of one command, tool call or agent
PROXY_HEAD_BYTES = 32 << 10  # of the headers that a sandbox sends to its proxy
PROXY_PATIENCE = timedelta(seconds=10)  # for each address of a host to take a sandbox's connection
PROXY_NOTES = 20  # different refusals that the log is told of, for one command, tool call or agent
CONTEXT_FILE_BYTES = 200_000  # read of an AGENTS.md in a sandbox

# The library
ITEM_FILES = 10_000  # in one item's folder
ITEM_FILE_CHARS = 500_000  # of an item's main file
PACK_BYTES = 50 << 20  # of all its files
PACK_LISTING_BYTES = 4 << 20  # of git's list of a pack's files
MESSAGE_CHARS = 20_000  # in an item's chat
MEMBER_ITEMS = 500  # in a Member's library, or in a project that one can change
MEMBER_ITEM_BYTES = 10 << 20  # of all the files of such an item
REVIEW_FILES = 200  # of an item that is submitted
REVIEW_BYTES = 2 << 20  # of all those files
COMMENT_CHARS = 4_000  # of a note or a comment in a review

# Events
SETTLE_TIME = timedelta(seconds=2)  # that a watched file must stay the same before it counts
GLOB_CHOICES = 100  # ways in which the braces of one glob combine
SCANNED_NAMES = 200_000  # in the folders of one `watch`
SUSPECT_CHAIN = 2  # runs in a row for files that look like the run before's own writes
FILE_CHAIN = 30  # runs in a row for any files that changed during the run before
WEBHOOK_BYTES = 1 << 20  # of a delivery's body
QUEUED_EVENTS = 10_000  # of one automation
DELIVERIES_A_MINUTE = 600  # that one webhook accepts

# Machines
MACHINES = 100
MACHINE_PATIENCE_SECONDS = 1.2  # for its health, before a machine counts as slow
MACHINE_WRITE_PATIENCE = timedelta(seconds=20)  # of a stall, before a write, a wait or half an answer is given up
MACHINE_ANSWER_BYTES = 64 << 20  # of one answer, or of one line of a stream
CA_CHARS = 100_000  # of a machine's private CA

# Workers
WORKER_WAIT = timedelta(days=1)  # of a step that no worker takes; Temporal remembers its id for at least as long
WORKER_REPORT_BYTES = 128 << 20  # of one request from a worker, which can hold a step's whole output
REMOTE_SESSION_BYTES = 256 << 20  # kept of the transcript of a step on a worker

# Imports
IMPORTED_JOBS_BYTES = 32 << 20  # a file of jobs
IMPORTED_HISTORY_BYTES = 1 << 30  # a ledger, or a database
IMPORTED_JOBS = 20_000  # in one file
IMPORTED_RUNS = 500_000  # rows of history
