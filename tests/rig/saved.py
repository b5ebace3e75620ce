"""Save a conversation of one prompt where Codex, pi or OpenCode would. `number` is its time."""

import json
import os
import sqlite3
from contextlib import closing

from jevfold.conversations import codex, opencode, pi


def write(path, records, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    os.utime(path, (number, number))


def save_codex(number, project, prompt, source="cli"):
    id = f"019f690c-8f7b-7000-8000-{number:012}"
    said = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": prompt}]}
    records = [
        {"type": "session_meta", "payload": {"id": id, "cwd": project, "source": source}},
        {"type": "response_item", "payload": said},
    ]
    write(codex.place() / f"2026/07/16/rollout-2026-07-16T03-50-58-{id}.jsonl", records, number)
    return id


def save_pi(number, project, prompt):
    id = f"019f7000-0000-7000-8000-{number:012}"
    said = {"role": "user", "content": prompt}
    records = [
        {"type": "session", "version": 3, "id": id, "cwd": project},
        {"type": "message", "id": "a", "parentId": None, "message": said},
    ]
    write(pi.place() / f"--p--/2026-07-16T03-50-58-000Z_{id}.jsonl", records, number)
    return id


def save_opencode(number, project, prompt, parent=None):
    id, at = f"ses_277daa810ffe{number:014}", number * 1000
    opencode.place().parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(opencode.place())) as database, database:
        for table, row in {
            "session(id, parent_id, directory, title, revert, time_updated)": (
                (id, parent, project, prompt, None, 0)
            ),
            "message(id, session_id, time_created, time_updated, data)": (
                (f"msg_{number}", id, at, at, '{"role": "user"}')
            ),
            "part(id, message_id, session_id, data)": (
                (f"prt_{number}", f"msg_{number}", id, json.dumps({"type": "text", "text": prompt}))
            ),
        }.items():
            database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)
    return id


SAVE = {"codex": save_codex, "pi": save_pi, "opencode": save_opencode}
