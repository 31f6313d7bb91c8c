import pytest

from rota.core.errors import Invalid
from rota.home import Home
from rota.settings import load_settings


@pytest.mark.parametrize(
    ("text", "cause"),
    [("port =\xa07000", "no-break space"), ("timezone = \u201cUTC\u201d", "curly quote"), ("```toml", "fence")],
)
def test_what_comes_with_pasted_text_is_named(tmp_path, text, cause):
    (home := Home(tmp_path)).config.write_text(text)

    with pytest.raises(Invalid, match=f"line 1.*{cause}"):
        load_settings(home)


def test_the_home_of_nobody_is_a_path_like_any_other(tmp_path):
    (home := Home(tmp_path)).config.write_text('node = "~no-such-account/node"')

    assert load_settings(home).node.match("~no-such-account/node")


def test_a_variable_wins_over_the_file_unless_it_is_empty(tmp_path, monkeypatch):
    (home := Home(tmp_path)).config.write_text("max_agents = 3\nmax_commands = 4\n")
    for key, text in {"MAX_AGENTS": "5", "MAX_COMMANDS": "", "ALERTS": '["a", "b"]'}.items():
        monkeypatch.setenv(f"ROTA_{key}", text)
    settings = load_settings(home)
    assert (settings.max_agents, settings.max_commands, settings.alerts) == (5, 4, ["a", "b"])

    monkeypatch.setenv("ROTA_ALERTS", "a, b")
    with pytest.raises(Invalid, match=r"ROTA_ALERTS is a list; .* as JSON"):
        load_settings(home)
