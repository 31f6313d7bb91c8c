"""What the README and the manual say outside their examples is so, and no example goes untried."""

import json
import re
import runpy

import jsonschema
import pytest
from manual.pages import CHECKOUT, DOCS, PAGES, examples, text_of, tokens
from manual.reader import reading

from rota.core.definition import Definition


def test_each_page_with_an_example_is_followed_by_one_test():
    sources = "".join(file.read_text("utf-8") for file in (CHECKOUT / "tests").rglob("test_*.py"))
    followed = re.findall(r'\breading\(.+, "(\S+\.md)"\)', sources)

    assert sorted(followed) == sorted(page for page in PAGES if any(examples(page)))


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("sh\nrota next nonsense", "exit [12]"),
        ("console\n$ echo one\ntwo", "prints something else"),
        ("sh\necho http://127.0.0.1:1", "an address of its own"),
        ("ini\n[new]", "does nothing with this block"),
        ("sh\necho the end", "stops before"),
    ],
)
def test_a_block_that_is_wrong_or_left_out_fails(stopped, monkeypatch, block, complaint):
    (page := stopped.folder / "new.md").write_text(f"```{block}\n```\n```sh\necho the end\n```\n")
    monkeypatch.setitem(PAGES, page.name, page)

    with pytest.raises(AssertionError, match=complaint), reading(stopped, page.name) as reader:
        reader.follow(until="the end")


def test_the_reference_is_up_to_date():
    pages = runpy.run_path(str(CHECKOUT / "scripts/reference.py"))["pages"]()

    stale = [name for name, text in pages.items() if (DOCS / name).read_text("utf-8") != text]

    assert not stale, "Run: uv run python scripts/reference.py"


def test_the_published_schema_takes_the_short_forms_and_no_wrong_ones():
    fits = jsonschema.Draft202012Validator(json.loads((DOCS / "automation.schema.json").read_text())).is_valid
    steps = [{"id": "a", "command": "true", "retry": 2}, {"id": "b", "needs": "a", "prompt": "Go.", "tools": "one"}]
    inputs = {"tag": "string", "mode": {"type": "enum", "values": "a,b"}}
    short = {"name": "short", "watch": "*.md", "budget": 0.5, "inputs": inputs, "steps": steps}

    assert fits(short) and Definition.read(short, "UTC").budget.run == 0.5
    assert not any(map(fits, [{"budget": []}, {"inputs": {"tag": "text"}}, {"steps": steps[0]}, {"evry": "1h"}]))


def test_the_architecture_page_names_all_that_is_in_the_package():
    table = text_of("architecture.md").partition("`src/rota`")[2].partition("\n\n")[0]
    named = re.findall(r"`(\S+)`", " ".join(re.findall(r"^\| (.*?) \|", table, re.MULTILINE)))

    assert sorted(named) == sorted(
        path.name for path in (CHECKOUT / "src/rota").glob("[a-z]*") if path.is_dir() or path.suffix == ".py"
    )


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for token in tokens(page):
        if (target := token.attrs.get("href") or token.attrs.get("src")) and ":" not in target:
            path, _, anchor = target.partition("#")
            yield (PAGES[page].parent / path if path else PAGES[page]).resolve(), anchor


def test_each_link_leads_somewhere_and_the_readme_links_every_page():
    broken = [
        f"{page}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target.name))
    ]

    assert {page.resolve() for page in DOCS.glob("*.md")} <= {target for target, _ in links("README.md")}
    assert broken == []
