"""Which files a script overwrites, by the guard's reading, the shim's sieve and a real shell."""

import json
import os
import shutil
import subprocess

import pytest

from jevfold import MemoryArchive, Original
from jevfold.core.original import id_of
from jevfold.session.guard import overwrite_refusal, overwritten_files

BODY = "\n".join(f"line {number}" for number in range(400))
FILES = ("f.py", "other.py", "sub/f.py", "my file.py")
WRITES = {
    "cat > f.py <<E\nnew\nE": ["f.py"],
    "cat <<'E' >f.py\nit's (new\nE": ["f.py"],
    'cat <<"END OF IT" > "my file.py"\nnew\nEND OF IT': ["my file.py"],
    "cat <<\\E \\\n  > my\\ file.py\nnew\nE": ["my file.py"],
    "cat > other.py <<A\nit's\nA\ncat > f.py <<B\nnew\nB": ["other.py", "f.py"],
    "cat > other.py <<A && cat > f.py <<B\none\nA\ntwo\nB": ["other.py", "f.py"],
    "cat <<-E >/dev/null\n\tone\n\tE\necho new > f.py": ["f.py"],
    "cat > other.py <<E\necho new > f.py\nE": ["other.py"],
    "cat <<E | sed s/a/b/ > f.py\nnew\nE": ["f.py"],
    "cat <<E |\nnew\nE\ntr a b > f.py": ["f.py"],
    "sed s/a/b/ > f.py <<E\nnew\nE": ["f.py"],
    "cat > f.py <<< new": ["f.py"],
    "echo new >| f.py": ["f.py"],
    "echo new &> f.py": ["f.py"],
    "echo new 2>&1 1>f.py": ["f.py"],
    "> f.py printf new": ["f.py"],
    'echo "$(echo a; echo b)" $((1<<2)) `echo c` > f.py': ["f.py"],
    "printf %s \"$(cat <<'E'\nit's\nE\n)\" > f.py": ["f.py"],
    "echo new | tee -i other.py f.py >/dev/null": ["other.py", "f.py"],
    "LANG=C command /bin/echo new > f.py": ["f.py"],
    "{ echo a; echo b; } > f.py": ["f.py"],
    "(echo a; echo b) | tee f.py": ["f.py"],
    "for n in 1 2; do echo $n; done > f.py": ["f.py"],
    "for n in f other; do echo new > ${n}.py; done": ["f.py", "other.py"],
    "if [ -f f.py ]; then echo new > f.py; fi": ["f.py"],
    "case a in a) echo new > f.py;; esac": ["f.py"],
    ": > f.py\necho new >> f.py": ["f.py"],
    'D=sub; cat > "$D/f.py" <<E\nnew\nE': ["sub/f.py"],
    'cd sub; echo new > "$PWD/f.py"': ["sub/f.py"],
    "(cd sub && ls); echo new > f.py": ["f.py"],
    "pushd sub; echo new > f.py; popd; echo new > other.py": ["sub/f.py", "other.py"],
    "bash -c 'cd sub && echo new > f.py'": ["sub/f.py"],
    "for n in ot*.py sub/*.py; do echo new > $n; done": ["other.py", "sub/f.py"],
    "echo new | tee f.p? >/dev/null": ["f.py"],
    "cat > next <<E\nnew\nE\nmv -f next f.py": ["f.py"],
    "T=next; echo new > $T && cp $T other.py": ["other.py"],
    "mkdir -p d; echo new > d/f.py; cp d/f.py sub/": ["sub/f.py"],
    "echo new > next; cat next > f.py": ["f.py"],
    "python3 - <<'E'\nwith open('f.py', 'w') as f:\n    f.write('''new''')\nE": ["f.py"],
    "python3 -c \"import pathlib; pathlib.Path('f.py').write_text('new')\"": ["f.py"],
    "bash <<E\necho new > f.py\nE": ["f.py"],
}
POWERSHELL_WRITES = {
    "Set-Content f.py 'new'": ["f.py"],
    'set-content -Encoding utf8 -Value "new" -LiteralPath .\\sub\\f.py': ["sub/f.py"],
    "@'\nit's \"new\" > other.py\n'@ | Set-Content -NoNewline 'my file.py'": ["my file.py"],
    '$text = @"\nnew\n"@\n$Path = "f.py"\nSet-Content -Path $path -Value $text': ["f.py"],
    "$text = 'new'; $text |\n  Out-File -FilePath f.py": ["f.py"],
    "'a', 'b' > f.py; Write-Output new > other.py": ["f.py", "other.py"],
    'Set-Location sub; "a `"b`"" | Out-File "$PWD/f.py"': ["sub/f.py"],
    "if (Test-Path f.py) { New-Item -Force -Path f.py -Value 'new' }": ["f.py"],
    "[System.IO.File]::WriteAllText('f.py', 'new')": ["f.py"],
    "'new' > next; Move-Item -Force -Destination f.py -Path next": ["f.py"],
}
ORDINARY_POWERSHELL = [
    "Get-Content f.py | Select-Object -First 3",
    "'last' | Out-File -Append f.py; Add-Content f.py 'last'; 'last' >> f.py",
    "(Get-Content f.py) -replace 'a', 'b' | Set-Content f.py",
    "$text = Get-Content -Raw f.py; Set-Content f.py $text",
    "Write-Output 'Set-Content f.py new' # 'new' > f.py",
]
ORDINARY = [
    "ls && cat f.py 2>/dev/null | head -3",
    "echo last >> f.py",
    "echo last | tee -a f.py",
    "echo 'a > f.py'",
    "ls > other.py; echo done",
    "echo failed >&2",
    "python3 - <<E\ns = open('f.py', 'r').read()\nopen('f.py', 'w').write(s.strip())\nE",
    "cat <<E\nx > f.py\nE",
]
BEFORE = ["", "ls -l && ", "set -e\n", "# it's time\nx=$(ls | wc -l); ", "ls sub; " * 300]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in FILES:
        (tmp_path / name).write_text(BODY)
    return tmp_path.resolve()


def found(folder, tool, **arguments):
    files = overwritten_files(tool, arguments, folder)
    return [path.relative_to(folder).as_posix() for path, _, _ in files]


@pytest.mark.parametrize("script", WRITES)
def test_a_write_is_refused_wherever_it_stands_in_a_script(folder, script):
    archive, last = MemoryArchive(), WRITES[script][-1]
    archive.put("c", [Original(id_of(BODY), "result", f"Read {folder / last}", BODY)])
    for before in BEFORE:
        call = {"command": f"{before}{script}\nls"}
        assert found(folder, "Bash", **call) == WRITES[script]
        assert "not in view" in overwrite_refusal(archive, "c", "Bash", call, list, folder)
        assert overwrite_refusal(archive, "another", "Bash", call, list, folder) is None


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("script", WRITES)
def test_a_real_shell_overwrites_those_files(folder, script):
    subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, check=True)
    assert {name for name in FILES if BODY not in (folder / name).read_text()} == {*WRITES[script]}


@pytest.mark.parametrize("script", [*ORDINARY, "ls # echo new > f.py", "echo new > unborn.py"])
def test_other_scripts_overwrite_nothing_with_their_own_text(folder, script):
    assert found(folder, "Bash", command=script) == []


@pytest.mark.parametrize("piece", ["$(", "(", '"', "'", "`", "<<E ", "a=$a$a$b;b=xx;", "cd a;"])
def test_a_broken_or_deep_script_does_not_hide_an_earlier_write(folder, piece):
    assert found(folder, "Bash", command="echo new > f.py\n" + piece * 3000) == ["f.py"]


@pytest.mark.parametrize("script", [*POWERSHELL_WRITES, *ORDINARY_POWERSHELL])
def test_powershell_is_read_however_it_is_handed_over(folder, script):
    expected = POWERSHELL_WRITES.get(script, [])
    assert found(folder, "PowerShell", command=script) == expected
    assert found(folder, "shell", command=["pwsh.exe", "-Command", script]) == expected
    assert set(found(folder, "exec_command", cmd=script)) >= set(expected)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pwsh"), reason="needs PowerShell")
@pytest.mark.parametrize("script", POWERSHELL_WRITES)
def test_a_real_powershell_overwrites_those_files(folder, script):
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    command = ["pwsh", "-NoProfile", "-Command", script]
    subprocess.run(command, cwd=folder, env=os.environ | quiet, capture_output=True, check=True)
    changed = {name for name in FILES if BODY not in (folder / name).read_text()}
    assert changed == {*POWERSHELL_WRITES[script]}


def test_every_call_of_a_program_counts(folder):
    calls = (json.dumps(script) for script in ("ls", "echo new > f.py"))
    program = "".join(f"await tools.exec_command({{cmd:{call}}});" for call in calls)
    assert found(folder, "exec", input=program) == ["f.py"]


def test_every_file_that_a_patch_adds_counts(folder):
    patch = "*** Begin Patch\n*** Update File: other.py\n*** Add File: f.py\n+new\n*** End Patch"
    assert found(folder, "apply_patch", input=patch) == ["f.py"]
    script = f"ls && apply_patch <<'E'\n{patch}\nE"
    assert found(folder, "shell", command=["bash", "-lc", script], workdir="sub") == ["sub/f.py"]
