"""Which scripts a `check` runs. If the agent has changed one, that the check passed is only the agent's word."""

import re
import shlex

EDITED = "The agent changed a script that its check runs, so the check proves nothing. Read the change."
_BEFORE_A_COMMAND = re.compile(r"\w+=.*|-.*|\d+[smh]?|!|\{|if|then|else|do|env|exec|nice|time|timeout|uv|poetry|run")
_INTERPRETER = re.compile(r"(ba|da|z|k)?sh|source|\.|python[\d.]*|node|deno|bun|ruby|perl|php|Rscript")


def scripts_of(check: str) -> list[str]:
    """As written. Not the files that a program is only given: those are what the agent was meant to change."""
    lexer = shlex.shlex(check.replace("\\\n", "").replace("\n", "\n;"), posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = check.split()
    scripts, expects = [], "program"
    for word in words:
        if not word.strip(";&|()"):
            expects = "program"
        elif expects == "script" and word in ("-m", "-c"):
            expects = ""
        elif not expects or _BEFORE_A_COMMAND.fullmatch(word):
            continue
        elif _INTERPRETER.fullmatch(word.rpartition("/")[2]):
            expects = "script"
        else:
            scripts += [word] if expects == "script" or "/" in word else []
            expects = ""
    return scripts
