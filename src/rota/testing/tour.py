"""The demo's content: two made-up projects, their automations, and what the scripted model says about them."""

import random
import re
from dataclasses import replace
from typing import Any

from rota.testing.script import Call, Reply, Request

FILES = {
    "shop/README.md": "# Shop\n\nStart it with `make serve`, on port 8000. Prices are in cents.\n",
    "shop/Makefile": "run:\n\tpython -m shop --port 8080\n",
    "shop/cart.py": """\
def total(lines, discount=0):
    subtotal = sum(line.price * line.count for line in lines)
    return subtotal - subtotal * discount / 100


def remove(lines, sku):
    for line in lines:
        if line.sku == sku:
            lines.remove(line)
""",
    "shop/requirements.txt": "paygate==2.4.1\ntinyqueue==0.9.0\n",
    "shop/ci.txt": "passed: 214 tests\n",
    "shop/issues/412.md": "The total shows 1799.1 when I use a 10% coupon.\n",
    "shop/issues/413.md": "Could the order mail show the delivery date?\n",
    "ops/status.txt": "200 OK\n",
    "ops/notes/monday.md": "Moved backups to the new disk. The certificate is due for renewal.\n",
}
RED_CI = "FAILED test_cart.py::test_discount - assert 1799.1 == 1799\n"

# Each with its project, and how many hours ago it was made.
AUTOMATIONS: list[tuple[str, float, dict[str, Any]]] = [
    (
        "shop",
        7 * 24,
        {
            "name": "nightly-review",
            "description": "Reads the code each night, and reports likely bugs.",
            "daily_at": "02:00",
            "prompt": "Review cart.py. Report likely bugs.",
            "model": "scripted/basic-thinker",
            "thinking": "high",
            "budget": {"run": 1, "day": 2},
        },
    ),
    (
        "shop",
        6 * 24,
        {
            "name": "dependency-audit",
            "description": "Looks for pins that are out of date.",
            "daily_at": "06:30",
            "prompt": "Check the pins in requirements.txt, and say which to upgrade.",
            "timeout": "10m",
            "check": "test -s requirements.txt",
        },
    ),
    (
        "ops",
        2 * 24,
        {
            "name": "notes-digest",
            "description": "Uses a model with no price, so its cost is unknown, not zero.",
            "daily_at": "18:00",
            "prompt": "Summarise the notes in three lines.",
            "model": "scripted/unpriced",
        },
    ),
    ("ops", 2 * 24, {"name": "stand-up", "daily_at": "09:30", "notify": "Stand-up starts in ten minutes."}),
    (
        "shop",
        22.7,
        {
            "name": "ci-watch",
            "description": "Costs no tokens until CI is red.",
            "every": "1h",
            "command": "cat ci.txt && grep -q passed ci.txt",
            "wake_on": "failure",
            "prompt": "CI is red. Find the cause, and describe the fix.",
        },
    ),
    ("ops", 22.2, {"name": "site-health", "every": "45m", "command": "cat status.txt && grep -q 200 status.txt"}),
    (
        "shop",
        21.5,
        {
            "name": "issue-triage",
            "description": "Sorts new reports.",
            "every": "4h",
            "prompt": "Sort the reports in issues/ by urgency.",
        },
    ),
    ("ops", 0.06, {"name": "disk-space", "every": "1m", "command": "df -h . | tail -n 1"}),
]
UNTESTED = {
    "name": "docs-drift",
    "description": "Not tested yet, so it does not run by itself. Try “Test and enable”.",
    "cron": "0 9 * * MON",
    "prompt": "Compare the README with the Makefile, and list what is no longer true.",
}
MANUAL = {"name": "count-lines", "description": "Runs only when asked.", "command": "wc -l *.py"}
RELEASE = {
    "name": "release",
    "description": "Checks the shop, drafts the notes, and publishes once you approve.",
    "inputs": {"tag": {"description": "The version to publish, like v1.5.0"}},
    "env": {"TAG": "${{ inputs.tag }}"},
    "steps": [
        {"id": "tests", "command": "cat ci.txt"},
        {
            "id": "sizes",
            "for_each": ["cart.py", "Makefile"],
            "command": 'wc -l "$FILE"',
            "env": {"FILE": "${{ item }}"},
        },
        {"id": "notes", "needs": ["tests", "sizes"], "prompt": "Draft the release notes for ${{ inputs.tag }}."},
        {"id": "warn", "needs": ["tests"], "when": "!steps.tests.output.contains('passed')", "notify": "CI is red."},
        {"id": "confirm", "needs": ["notes"], "approval": "Publish ${{ inputs.tag }} with these notes?"},
        {"id": "publish", "needs": ["confirm"], "command": 'cat > "$TAG.md" && echo "Published $TAG"'},
    ],
}

_REVIEW = """\
## Two likely bugs in `cart.py`

| Line | Severity | Fault |
|---|---|---|
| 3 | High | The discount gives a fraction of a cent |
| 9 | Medium | The list is changed while it is read, so a second match is missed |

Prices are whole cents, so round once, at the end:

```python
return subtotal - round(subtotal * discount / 100)
```
"""
_TRIAGE = """\
**One report is urgent.**

1. **412, urgent.** A coupon gives a total of 1799.1, a fraction of a cent. The division in `total()` in `cart.py` is \
the likely cause, and it would touch every order with a discount.
2. **413, can wait.** It asks for the delivery date in the order mail. That is a new feature, and nothing is broken.
"""
# The tool calls that lead to each answer.
_SCRIPTS: dict[str, tuple[list[Call], str]] = {
    "nightly-review": ([Call("ls"), Call("read", path="cart.py"), Call("grep", pattern="cents")], _REVIEW),
    "dependency-audit": ([Call("read", path="requirements.txt")], "No findings"),
    "notes-digest": ([Call("read", path="notes/monday.md")], "Backups have moved. The certificate needs renewing."),
    "ci-watch": (
        [Call("read", path="cart.py")],
        "`test_discount` fails because `total()` returns a float. Round the discount to whole cents on line 3.",
    ),
    "issue-triage": (
        [Call("ls", path="issues"), Call("read", path="issues/412.md"), Call("read", path="issues/413.md")],
        _TRIAGE,
    ),
    "release": ([Call("read", path="cart.py")], "Carts now take a discount, and a line can be removed by its SKU."),
    "docs-drift": (
        [Call("read", path="README.md"), Call("read", path="Makefile")],
        "The README says `make serve` on port 8000. The Makefile has `make run`, on port 8080.",
    ),
}
# These end with the `report` tool, and their answer is its text.
_REPORTS = {
    "nightly-review": {
        "status": "ok",
        "summary": "Two likely bugs in cart.py.",
        "remember": "Reported: the fractional discount (line 3), and removal while iterating (line 9).",
    },
    "ci-watch": {"status": "attention", "summary": "CI is red: a discount gives a fraction of a cent."},
}
_ANY_OTHER = ([Call("ls")], "This is the demo's **scripted** model. It cannot read your prompt; a real model would.")


class Narrator:
    """Answers for the scripted model. Its token counts are made up, like its words."""

    def __init__(self) -> None:
        self.pause = 0.0  # between words, so that a person can watch them arrive
        self.outage = False
        self._random = random.Random(7)

    def __call__(self, request: Request) -> Reply:
        name = request.prompt.partition("of automation ")[2].partition(" ")[0]
        if self.outage and name == "issue-triage":  # at some times of day, a daily job would fall into it too
            return Reply("The scripted provider is over its quota.", status=402)
        calls, answer = _SCRIPTS.get(name, _ANY_OTHER)
        if name in _REPORTS:
            calls = [*calls, Call("report", text=answer, **_REPORTS[name])]
        done = len(request.tool_results)
        tokens = self._random.randint(6_000, 22_000) * (done + 1)
        reply = Reply(usage=(tokens, self._random.randint(200, 900)), cached=tokens // 3 * bool(done), pause=self.pause)
        if done >= len(calls):
            return replace(reply, text=re.findall(r"\S+\s*", answer))
        thought = "I should see the files before I judge them." if "thinker" in request.model and not done else ""
        return replace(reply, calls=[calls[done]], thinking=thought)
