import json

import pytest

import jevfold
from jevfold.core.agents.tools import ToolKind, action_of, replaced_texts
from jevfold.core.units import read_history
from jevfold.formats.recognition import view_of
from rig.openai_messages import call, output, user

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@ def f\n x\n-y\n+z\n@@\n-w\n*** End Patch"
SCRIPTS = [
    ("cat a.py", "READ", "a.py"),
    ("cd /srv && sed -n '10,40p;90,$p' ./src/a.py 2>/dev/null", "READ", "/srv/src/a.py"),
    ("nl -ba 'my file.py' | sed -n 5,9p", "READ", "my file.py"),
    ("head -n 20 a.py; echo ---; tail -5 b.py", "READ", "a.py"),
    ("Get-Content -TotalCount 9 a.py", "READ", "a.py"),
    ('rg -n "a|b>c" src | head -20', "SEARCH", ""),
    ("find . -name a -o -name b", "SEARCH", ""),
    ("cat > a.py <<'EOF'\nrm -rf x; $(y)\nEOF", "WRITE", "a.py"),
    ("cat <<EOF > a.py\nx\nEOF\n", "WRITE", "a.py"),
    ("mkdir -p d && echo x | tee d/a.py", "WRITE", "d/a.py"),
    ("echo x >> a.py", "EDIT", "a.py"),
    ("sed -i 's/a/b/' a.py && cat a.py", "EDIT", "a.py"),
    ("perl -0pi -e 's/a/b/' a.py", "EDIT", "a.py"),
    (f"apply_patch <<'EOF'\n{PATCH}\nEOF", "EDIT", "a.py"),
    ("cat > t.py <<EOF\nx\nEOF\npython t.py", "SHELL", "t.py"),
    ("tail -50 var/worker.log", "SHELL", ""),
    ("pytest -q | tail -5", "SHELL", ""),
    ("cat a.py | python", "SHELL", ""),
    ("cat a.py && rm a.py", "SHELL", ""),
    ('cat "$(rm x)"', "SHELL", ""),
    ("find . -delete", "SHELL", ""),
    ("sed -n 'w b.py' a.py", "SHELL", ""),
    ("cat a.py | sort -o a.py", "SHELL", ""),
    ("cat 'unclosed", "SHELL", ""),
    ("echo done", "SHELL", ""),
]


@pytest.mark.parametrize(("script", "kind", "path"), SCRIPTS)
def test_a_script_has_its_true_kind_however_it_is_handed_over(script, kind, path):
    program = f"const r = await tools.exec_command({{cmd:{json.dumps(script)}}}); text(r)"
    for tool, arguments in [
        ("Bash", {"command": script}),
        ("exec_command", {"cmd": script}),
        ("shell", {"command": ["/bin/bash", "-lc", script]}),
        ("shell", {"commands": [script]}),
        ("exec", {"input": program}),
    ]:
        assert action_of(tool, arguments) == (ToolKind[kind], path, script)


@pytest.mark.parametrize(
    ("tool", "arguments", "kind", "path"),
    [
        ("shell", {"command": ["sed", "-n", "1,9p", "a b"], "workdir": "/srv"}, "READ", "/srv/a b"),
        ("shell", {"command": ["apply_patch", PATCH]}, "EDIT", "a.py"),
        ("apply_patch", {"input": PATCH}, "EDIT", "a.py"),
        ("apply_patch", {"input": "*** Begin Patch\n*** Add File: b.py\n+x"}, "WRITE", "b.py"),
        ("apply_patch", {"type": "create_file", "path": "b.py", "diff": "+x"}, "WRITE", "b.py"),
        ("str_replace_editor", {"command": "view", "path": "/a.py"}, "READ", "/a.py"),
        ("Edit", {"file_path": "/a.py"}, "EDIT", "/a.py"),
        ("Grep", {"path": "src"}, "SEARCH", ""),
        ("read", {"filePath": "/a.py", "offset": 3}, "READ", "/a.py"),
        ("edit", {"path": "a.py", "edits": [{"oldText": "x", "newText": "y"}]}, "EDIT", "a.py"),
        ("apply_patch", {"patchText": PATCH}, "EDIT", "a.py"),
        ("write_to_file", {"TargetFile": "/a.py", "CodeContent": "x"}, "WRITE", "/a.py"),
        ("file_editor", {"command": "create", "path": "a.py", "file_text": ""}, "WRITE", "a.py"),
        ("execute_command", {"command": "cat a.py"}, "READ", "a.py"),
        ("run_terminal_cmd", {"command": "make"}, "SHELL", ""),
        ("run_command", {"CommandLine": "cat a.py", "Cwd": "/srv"}, "READ", "/srv/a.py"),
        ("mcp__disk__read_text_file", {"path": "a.py"}, "READ", "a.py"),
        ("saveDocument", {"fileName": "a.md", "text": ""}, "WRITE", "a.md"),
        ("append_to_file", {"path": "a.md", "content": "x"}, "EDIT", "a.md"),
        ("write_file", {"path": "a.md", "content": "x", "mode": "append"}, "EDIT", "a.md"),
        ("mend", {"file": "a.py", "old": "x", "new": "y"}, "EDIT", "a.py"),
        ("search_file_content", {"path": "src", "search": "x"}, "SEARCH", ""),
        ("manage_todo_list", {"todoList": []}, "TODO", ""),
        ("activate_skill", {"name": "release"}, "SKILL", ""),
        ("ask_followup_question", {"question": "Why?"}, "QUESTION", ""),
        ("confirm", {"question": "Go?", "choices": ["yes"]}, "QUESTION", ""),
        ("mcp__wiki__ask_question", {"repoName": "a/b", "question": "Why?"}, "OTHER", ""),
        ("get_user", {"id": 3}, "OTHER", ""),
        ("get_user_feedback", {"product": 3}, "OTHER", ""),
        ("list_skills", {}, "OTHER", ""),
        ("index_document", {"path": "a.md", "content": "x"}, "OTHER", ""),
        ("run_query", {"query": "SELECT 1"}, "OTHER", ""),
    ],
)
def test_other_tools(tool, arguments, kind, path):
    assert action_of(tool, arguments)[:2] == (ToolKind[kind], path)


def test_the_old_side_of_each_hunk_is_what_a_patch_replaces():
    assert replaced_texts("apply_patch", {"input": PATCH}) == ["x\ny", "w"]


def test_one_file_has_one_path_unless_that_is_in_doubt():
    paths = ["/srv/src/a.py", "src/a.py", "/srv/x/b.py", "/srv/y/b.py", "b.py"]
    items = [call(path, cmd=f"cat {path}") for path in paths]
    found = [unit.path for unit in read_history(view_of(items).parts, {}).calls]
    assert found == ["/srv/src/a.py", "/srv/src/a.py", *paths[2:]]


def test_a_first_column_of_numbers_that_a_shell_prints_is_data():
    table = "\n".join(f"{number}\tcustomer_{number}\t{number * 7}" for number in range(1, 900))
    items = [user("Go."), call("a", cmd="cat data.tsv"), output("a", table)]
    fold = jevfold.compact(items, 1000).messages[2]["output"]
    shown = [line for line in fold.split("\n") if "customer" in line]
    assert shown and set(shown) <= set(table.split("\n"))
