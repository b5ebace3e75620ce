"""Our entries go in and out of `config.toml`, however the user has laid it out."""

import tomllib

import pytest

from jevfold import JevfoldError
from jevfold.hosts.codex.config import HOOK_MODULE, SERVER, Config
from jevfold.hosts.codex.hook import MATCHERS

OWN = 'hooks = [{ type = "command", command = "own" }]'
ADDED_LATER = "\n# My notes\n\n# On this table\n[later]\na = 1\n"
LAYOUTS = {
    "empty": "",
    "comments": "# only this\n",
    "no final newline": 'model = "m"',
    "split": f"[[hooks.Stop]]\n{OWN}\n\n[tui]\na = 1\n\n[[hooks.Stop]]  # second\n{OWN}\n",
    "mixed": '[hooks.state."k"]\nenabled = false\n[mcp_servers.a]\ncommand = "a"\n[tui]\na = 1\n'
    f'[[hooks.Stop]]\n{OWN}\n[mcp_servers.b]\ncommand = "b"\n',
    "only comments": '[mcp_servers]\n# a = { command = "a" }\n\n[hooks]  # later\n',
    "nested": '[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "own"\n',
    "array": f"[hooks]\nStop = [{{ {OWN} }}]  # own\n",
    "inline": f'mcp_servers = {{ a = {{ command = "a" }} }}\nhooks = {{ Stop = [{{ {OWN} }}] }}\n',
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_the_users_settings_and_comments_stay(text):
    path = Config().path
    path.parent.mkdir()
    path.write_text(text)
    for _ in range(2):
        config = Config()
        config.add_hooks()
        config.trust(f"{path}:pre_tool_use:0:0", "hash")
        config.add_server()
        config.set(["openai_base_url"], "http://127.0.0.1:9")
        config.save()
    installed, own = tomllib.loads(path.read_text()), tomllib.loads(text)
    assert installed["openai_base_url"] and installed["mcp_servers"]["jevfold"]["required"]
    for event in MATCHERS:
        *others, ours = installed["hooks"][event]
        assert others == own.get("hooks", {}).get(event, []) and HOOK_MODULE in str(ours)
    path.write_text(path.read_text() + ADDED_LATER)
    config = Config()
    config.remove_hooks()
    config.set(SERVER, None)
    config.set(["openai_base_url"], None)
    config.save()
    left = path.read_text()
    assert tomllib.loads(left) == own | {"later": {"a": 1}} and left.endswith(ADDED_LATER[1:])
    assert left.count("#") == (text + ADDED_LATER).count("#")


def test_a_layout_that_an_edit_would_change_in_meaning_is_refused():
    path = Config().path
    path.parent.mkdir()
    path.write_text(text := f'hooks.Stop = [{{ {OWN} }}]\nmodel = "m"\n')
    with pytest.raises(JevfoldError, match="cannot edit"):
        Config().add_hooks()
    assert path.read_text() == text
