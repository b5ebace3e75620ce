"""Small conversations whose scores can be worked out by hand."""

import itertools

import jevfold

_ids = itertools.count()


def user(text):
    return [{"role": "user", "content": text}]


def assistant(*texts):
    return [{"role": "assistant", "content": text} for text in texts]


def call(tool, result, failed=False, **arguments):
    id = f"toolu_{next(_ids)}"
    use = {"type": "tool_use", "id": id, "name": tool, "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": id, "content": result, "is_error": failed}
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]


def read(path, text):
    return call("Read", text, file_path=path)


def bash(command, output, failed=False):
    return call("Bash", output, failed, command=command)


def later(messages, mentioning="Fine."):
    """That many messages, of which the first is the assistant's and says `mentioning`."""
    texts = [mentioning, *["Go on."] * (messages - 1)][:messages]
    roles = itertools.cycle(("assistant", "user"))
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


def filler(count, start=1):
    """Lines that hold no identifier and no structure."""
    return [f"plain words that fill up row {n} of this text" for n in range(start, start + count)]


def text(*lines):
    return "\n".join(lines)


def compact(*stretches, judge="rules", **options):
    messages = [*user("Begin."), *itertools.chain(*stretches)]
    return jevfold.compact(messages, archive=jevfold.MemoryArchive(), judge=judge, **options)


def calls(result):
    return [decision for decision in result.decisions if decision.kind == "call"]


def first_call(*stretches, **options):
    return calls(compact(*stretches, **options))[0]
