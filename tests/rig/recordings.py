"""Made-up sessions in which it is known what the agent will need, and where that stands."""

import json

CUT_AFTER = ("--cut-after", "30k")
CALLS_BEFORE_CUT = 24


def source(key, number, lines=26):
    return [f"value_{key}_{number}_{n} = derive(step_{key}_{number}_{n})" for n in range(lines)]


def calls(key, needed=(0,), chores=20, line=12):
    """Reads and writes in turn up to the cut; then edits of what the `needed` calls held."""
    for number in range(CALLS_BEFORE_CUT):
        path, text = f"src/{key}_{number}.py", "\n".join(source(key, number))
        text = text.ljust(1150)
        if number % 6:
            yield "Write", {"file_path": path, "content": text}, "written"
        else:
            yield "Read", {"file_path": path}, text
    for number in needed:
        old = "\n".join(source(key, number)[line : line + 2])
        yield "Edit", {"file_path": f"src/{key}_{number}.py", "old_string": old}, "done"
    for _ in range(chores):
        yield "Bash", {"command": "true"}, "ok"


def messages(key, steps):
    yield {"role": "user", "content": "Tidy the sources."}
    for number, (tool, arguments, result) in enumerate(steps):
        id = f"{key}_call_{number}"
        call = {"type": "tool_use", "id": id, "name": tool, "input": arguments}
        yield {"role": "assistant", "content": [call]}
        answer = {"type": "tool_result", "tool_use_id": id, "content": result}
        yield {"role": "user", "content": [answer]}


def rows(key, steps):
    return [
        {"type": message["role"], "uuid": f"{key}-{number}", "sessionId": key, "message": message}
        for number, message in enumerate(messages(key, steps))
    ]


def save(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def session(path, key="a", **options):
    return save(path, rows(key, calls(key, **options)))
