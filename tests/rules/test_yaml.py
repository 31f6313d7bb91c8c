import pytest
from hypothesis import given
from hypothesis import strategies as st

from rota.core import limits, yaml_text
from rota.core.errors import Invalid

AWKWARD = [
    *" \n\t\r#:-'\"\\|>*&!%{[,?~\x85\u2028\u202e\ufeff\x1b\xa0",
    "null",
    "no",
    "---",
    "...",
    "09:00",
    "<<",
    "é",
    "a",
]
texts = st.text() | st.lists(st.sampled_from(AWKWARD), max_size=6).map("".join)
values = st.recursive(
    texts, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=2), max_leaves=4
)


def read(content):
    return [
        document.data for document in yaml_text.read(content.encode() if isinstance(content, str) else content, "f")
    ]


@given(st.lists(st.fixed_dictionaries({"prompt": texts, "more": values}), min_size=1, max_size=3))
def test_what_is_written_reads_back_the_same(documents):
    assert read(yaml_text.write(documents)) == documents


def test_scalars_stay_as_they_were_typed():
    assert read("name: no\ndaily_at: 09:00\ncommand: true\nmodel: 1.10\ndescription:\n") == [
        {"name": "no", "daily_at": "09:00", "command": "true", "model": "1.10", "description": None}
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    text = "name: café\nprompt: |\n  one\n  two\n---\n# nothing here\n".replace("\n", newline)
    assert read(text.encode(encoding)) == [{"name": "café", "prompt": "one\ntwo\n"}]


def test_what_is_written_is_easy_to_read():
    keys = {"name": "Café 😀", "prompt": "One. \nTwo.\n", "steps": [{"id": "a", "needs": ["b"]}]}
    assert (
        yaml_text.write([keys])
        == "name: Café 😀\nprompt: |\n  One. \n  Two.\nsteps:\n  - id: a\n    needs:\n      - b\n"
    )
    schema = {"output_schema": {"n": {"enum": ["1e3", 1000, "tRue", True, 1e-07]}}}
    assert read(yaml_text.write([schema])) == [schema]


def test_a_mapping_can_merge_another():
    assert read("a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}")[0]["b"] == {"x": "1", "y": "3"}
    assert read(yaml_text.write([{"<<": {"x": "a"}}])) == [{"<<": {"x": "a"}}]


def test_brackets_hold_urls_and_times_as_they_were_typed():
    assert read("[https://a.example:80/b?c=d#e, 09:00, task:x]") == [
        ["https://a.example:80/b?c=d#e", "09:00", "task:x"]
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name: a\nprompt: \x1b[31mred", "line 2: it holds the control character U.001B"),
        ("name: a\nname: b", "line 2: 'name' is given twice"),
        ("name: a\ncron: */5 * * * *", "line 2: .*put quotes"),
        ("name: a\ncron: @daily", "line 2: .*put quotes"),
        ("name: a\nprompt: Do this: now", "line 2: .*put quotes"),
        ("a:\n\t- b", "line 2: .*tab"),
        ("command: !!python/object/apply:os.getcwd []", "line 1: .*tag"),
        ("```yaml\nname: a\n```", "Markdown fence"),
        ("name:\xa0a\nnotify: b", "line 1 has a no-break space"),
        ("a: &a [*a]", "unknown alias"),
        ("name: é\nprompt: |\n  é\n\tb", "line 4: .*tab"),
        ('name: a\ncommand: "grep \\d"', "line 2: .*backslash"),
        ('name: "a\nprompt: b\nevery: 1d', "line 1: .*end of stream"),
        ("steps:\n  - a\n b: c", "line 3: .*indentation"),
        ("name: !%ff a", "line 1"),
        (b"name: caf\xe9\n", "UTF-8"),
        ('name: "\\U00110000"', "out of range"),
        ('name: "\\UFFFFFFFF"', "out of range"),
        ('{"name": "\\ud83d\\ude00"}', "as JSON writes an emoji"),
        ("name: a\n# only a comment\u2028tier: mutate", "line 2: .*U.2028"),
        ('prompt: "wait\x85 go"'.encode("utf-16"), "line 1: .*U.0085"),
        ("hosts: [::1]", "put quotes around a value that holds ':'"),
        ("name: a\n...\nname: b", "line 3: .*--- between"),
        ("name: &my.name a", "the name after &"),
        ("name: &my:name a", "the name after &"),
        ("%YAML 1.3\n---\nname: a", "out of range"),
    ],
)
def test_bad_yaml_is_refused_with_its_cause(content, cause):
    with pytest.raises(Invalid, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("build", "limit", "cause"),
    [
        (lambda depth: "[" * depth + "a" + "]" * depth, limits.YAML_DEPTH, "too deeply"),
        (lambda aliases: "[&a a" + ", *a" * aliases + "]", limits.YAML_ALIASES, "too many aliases"),
    ],
)
def test_depth_and_aliases_stop_at_their_limits(build, limit, cause):
    assert read(build(limit))
    with pytest.raises(Invalid, match=cause):
        read(build(limit + 1))


def test_a_file_past_the_size_limit_is_refused():
    with pytest.raises(Invalid, match="4 MiB"):
        read("#" * (limits.YAML_BYTES + 1))


def test_a_few_aliases_cannot_expand_without_end():
    bomb = "k0: &k0 [a, a]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(40))
    with pytest.raises(Invalid, match="too many values"):
        read(bomb)
