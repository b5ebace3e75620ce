"""The secrets here are made up, and put together at run time so that scanners pass them by."""

import json

import pytest

from jevfold import MemoryArchive, compact
from rig.judge_server import conversation, exchange, output_of

WORD = "tangerine"  # nothing but its place marks it as a secret
BODY = "q7Lm" + "Zx42Vb" * 3
LEAKS = [
    *(
        (form.replace("#", WORD), WORD)
        for form in (
            "DB_PASSWORD=#",
            "export SECRET_KEY_BASE='two # words'",
            '{"apiKey": "#"}',
            '{\\"client_secret\\": \\"#\\"}',
            "password: #",
            "password: |\n  #",
            'password: str = "#"',
            "config['token'] = '#'",
            ":secret => '#'",
            "     7→PGPASSWORD=# psql",
            "//registry.example/:_authToken=#",
            "Server=db;User=sa;Pwd=#;",
            "postgres://admin:#@db.example/app",
            "redis://:p@ss#@db.example",
            "https://api.example/v1?key=#&page=2",
            "Authorization: Token #",
            "curl -H 'X-Api-Key: #'",
            "curl -u admin:# example",
            "Cookie: a=b; sid=#",
            "Bearer #",
            "<password>#</password>",
            "- name: API_TOKEN\n  value: #",
            "deploy --api-key #",
            "mysql -u root -p#",
            "machine db login me password #",
            "CREATE USER me IDENTIFIED BY '#'",
            "my password is #",
            "password = two # words",
            "os.environ.setdefault('DJANGO_SECRET_KEY', '#')",
            "ENV API_TOKEN #",
            "setx API_KEY #",
            "git clone https://#@git.example/app",
            "root:#@tcp(db:3306)/app",
            "redis-cli -h db -a # ping",
            "密码：#",
        )
    ),
    *((f"use {start}{BODY} here", BODY[:10]) for start in ("sk-ant-", "ghp_", "xoxb-", "AIza", "")),
    ("AKIA" + "ABCDEFGH" * 2, "ABCDEFGH"),
    ("wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY", "K7MDENG"),
    ("eyJ" + "hbGciOiJub25lIn0.e30.c2ln", "e30"),
    ("-----BEGIN RSA " + f"PRIVATE KEY-----\n{WORD}\n-----END RSA PRIVATE KEY-----", WORD),
]


def shown(messages):
    requests = []
    compact(messages, archive=MemoryArchive(), judge="jev", show_request=requests.append)
    return json.dumps(requests)


def everywhere(text):
    output = f"{text}\n{output_of(0)}\n{text}"
    early = [
        *exchange("id0", {"command": text}, output, text),
        {"role": "assistant", "content": "?"},
    ]
    return conversation(4, early=[*early, {"role": "user", "content": text}])


@pytest.mark.parametrize(("text", "secret"), LEAKS)
def test_a_credential_is_masked_wherever_it_stands(text, secret):
    requests = shown(everywhere(text))
    assert "[masked]" in requests and secret not in requests


@pytest.mark.parametrize("judge", ["jev", "rules"])
def test_neither_server_receives_it_and_the_conversation_keeps_it(server, judge):
    settings = {"second_opinion": {"base_url": server.url, "low": 0, "high": 1}}
    messages = everywhere(f"PASSWORD={WORD}")
    result = compact(messages, archive=MemoryArchive(), judge=judge, settings=settings)
    assert "PASSWORD=[masked]" in server.received and WORD not in server.received
    assert "[masked]" not in json.dumps(result.messages) and WORD in json.dumps(result.messages)


def test_a_secret_named_elsewhere_is_masked_where_it_stands_bare(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "maple77")
    unseen = f"{output_of(0)}\nADMIN_PASSWORD=birch!42\n{output_of(0)}"
    early = exchange("id0", {"user": "me", "password": "cedar 9 cedar"}, unseen, tool="login")
    requests = shown(conversation(4, "Trying birch!42, maple77 and cedar 9 cedar.", early))
    assert "Trying [masked], [masked] and [masked]." in requests
    assert "cedar" not in requests


@pytest.mark.parametrize("secret", ["ghp_" + BODY, "maple77"])
def test_a_cut_never_shows_part_of_a_secret(secret, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "maple77")
    early = []
    for gap in range(0, 280, 3):
        padding = "." * gap
        output = f"{padding} {secret} {output_of(0)} {secret} {padding}"
        early += exchange(f"early{gap}", {"command": "ls"}, output)
    requests = shown(conversation(4, early=early))
    assert secret[:3] not in requests and secret[-3:] not in requests


def test_thinking_images_and_system_text_are_never_sent():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": WORD}}
    early = exchange("id0", {"command": "look"}, [image])
    early[0]["content"].insert(0, {"type": "thinking", "thinking": WORD, "signature": WORD})
    requests = shown([{"role": "system", "content": WORD}, *conversation(4, early=early)])
    assert "command=look" in requests and WORD not in requests


def test_ordinary_code_stays_readable():
    text = "max_tokens=100; tokenizer = load(); 12 passed: src/components/UserProfileCard.tsx"
    assert "[masked]" not in shown(everywhere(text))
