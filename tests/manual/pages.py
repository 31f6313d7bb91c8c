"""The README and the manual, parsed."""

from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).parents[2]
README, DOCS = CHECKOUT / "README.md", CHECKOUT / "docs"
PAGES = {page.name: page for page in (README, *sorted(DOCS.glob("*.md")))}


@dataclass
class Example:
    """One command of a shell block, or the whole of any other block."""

    language: str
    label: str  # what follows the language in the fence: the path of a file, or who types the command
    text: str
    shown: str = ""  # what a `console` block says that the command prints

    @property
    def command(self):
        """Its first line, without a comment."""
        return self.text.partition("\n")[0].partition("  #")[0].strip()


def text_of(name):
    return PAGES[name].read_text("utf-8")


def tokens(name):
    for token in MarkdownIt().enable("table").parse(text_of(name)):
        yield token
        yield from token.children or []


def examples(name):
    for token in tokens(name):
        if token.type not in ("fence", "code_block"):
            continue
        language, _, label = token.info.partition(" ")
        if language == "sh":
            yield from (Example("sh", label, line) for line in token.content.splitlines() if line)
        elif language == "console":
            before, *commands = f"\n{token.content}".split("\n$ ")
            assert not before, f"{name}: a console block starts with `$ `"
            for command in commands:
                line, _, shown = command.partition("\n")
                yield Example("sh", label, line, shown.strip())
        else:
            yield Example(language, label, token.content)
