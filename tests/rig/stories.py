"""Conversations for the tests of previews."""

MARKUP = (
    "</script><script>window.broken = 1</script><!-- <img src=x onerror='window.broken = 1'> "
    "$script ${data} &amp; \x1b]0;title\x07\x1b[2J \u202e\x00\u2028 😀 \ud800"
)


def story(*calls, prompt="Look into it."):
    """Each call is a tool, its input and its result. Later chatter makes them old."""
    messages = [{"role": "user", "content": prompt}]
    for number, (tool, arguments, result) in enumerate(calls):
        id = f"call_{number}"
        use = {"type": "tool_use", "id": id, "name": tool, "input": arguments}
        answer = {"type": "tool_result", "tool_use_id": id, "content": result}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]
    for _ in range(4):
        messages += [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "On."}]
    return messages


def listing(name, lines=300):
    return "\n".join(f"{name}_{line} = compute({line}, 'some words')" for line in range(lines))


def reads(*paths):
    calls = (("Read", {"file_path": path}, listing(f"file{at}")) for at, path in enumerate(paths))
    return story(*calls)


def hostile():
    return story((MARKUP, {MARKUP: MARKUP, "path": MARKUP}, f"{MARKUP}\n" * 3), prompt=MARKUP)


def strings(value):
    """Every string in a JSON value."""
    if isinstance(value, str):
        return {value}
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return set().union(*map(strings, items))
