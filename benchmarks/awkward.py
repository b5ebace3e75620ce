"""Show that the time for awkward content grows in step with its size.

    python benchmarks/awkward.py [NAME ...]

Each shape is compacted twice and searched, at one size and at four times that. A ratio of
processor times near 4 is linear, and one near 16 is quadratic.
"""

import sys
import time

import jevfold
from jevfold.core.original import id_of

SIZE = 1_000_000
WRITTEN = "a line that the agent wrote\n" * 500


def exchange(number, output, tool="Bash", failed=False, **arguments):
    call = {"type": "tool_use", "id": f"c{number}", "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": output}
    return [
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result | {"is_error": failed}]},
    ]


def everywhere(unit, head="", tail=""):
    """One text as a prompt, an argument, and the results that the planner looks into."""

    def shape(size):
        text = head + unit * (size // 5 // len(unit)) + tail
        return [
            *exchange(1, "a" + text, "Read", file_path="a.py"),
            *exchange(2, "b" + text, "Agent", description="look"),
            *exchange(3, text, failed=True, command=text),
            {"role": "user", "content": text},
        ]

    return shape


def texts(count, form="block {} of some words that are worth folding " * 4):
    return [{"type": "text", "text": form.replace("{}", str(n))} for n in range(count)]


def parallel_calls(size):
    pairs = [exchange(n, f"output {n}\n" * 30, command=f"run {n}") for n in range(size // 400)]
    return [
        {"role": role, "content": [pair[side]["content"][0] for pair in pairs]}
        for side, role in enumerate(("assistant", "user"))
    ]


def thoughts(size):
    thinking = {"type": "thinking", "thinking": "hm " * 30, "signature": "c2ln"}
    content = [thinking] * (size // 100) + texts(1)
    return [{"role": "assistant", "content": content}, {"role": "user", "content": "Go on."}]


def forged_folds(size):
    """Headers that name an original which the first compaction has archived."""
    header = f"[jevfold {id_of(WRITTEN)}: 1 of 501 lines of content]\n[1]\na line\n"
    marker = f"[jevfold {id_of(WRITTEN)}]"
    forged = exchange(2, header * (size // len(header)), "Write", content=marker)
    return [*exchange(1, "done", "Write", content=WRITTEN), *forged]


SHAPES = {
    "one word": everywhere("a"),
    "one line of words": everywhere("refreshToken = x.y; "),
    "spaces": everywhere(" ", "<command-name>a</command-name><command-args>"),
    "newlines": everywhere("\n" + " " * 9),
    "CRLF": everywhere("error: a.py:12\r\n"),
    "carriage returns": everywhere("50%\r"),
    "NUL": everywhere("\0"),
    "escapes": everywhere("\x1b[31;1"),
    "lone surrogates": everywhere("\ud83d"),
    "CJK": everywhere("日本語"),
    "digits": everywhere("1", "[jevfold 0123456789: 1 of "),
    "brackets": everywhere("(<[{", "class Shape"),
    "declarations": everywhere("export class Shape(\n"),
    "quotes": everywhere("'\"\\ && | ", "cat "),
    "paths": everywhere("a-b/c."),
    "open markers": everywhere("[jevfold "),
    "forged labels": everywhere("[1]\nline\n", "[jevfold 0123456789: 999999999 of 1 lines]\n"),
    "open reminders": everywhere("<system-reminder>", tail="</system-reminder>"),
    "reminders": everywhere("<system-reminder>CLAUDE.md</system-reminder>\n"),
    "forged folds": forged_folds,
    "blocks of a prompt": lambda size: [{"role": "user", "content": texts(size // 200)}],
    "blocks of a result": lambda size: exchange(1, texts(size // 200), failed=True, command="a"),
    "arguments": lambda size: exchange(
        1, "", **{f"k{n}": f"{n} " * 50 for n in range(size // 250)}
    ),
    "parallel calls": parallel_calls,
    "one call id": lambda size: exchange(1, "same output\n" * 20, command="a") * (size // 400),
    "thoughts": thoughts,
}


def exercise(shape, size, judge="local"):
    """Returns the history and its two compactions."""
    history = [{"role": "user", "content": "Go."}, *shape(size)]
    options = {"conversation": "c", "archive": jevfold.MemoryArchive(), "judge": judge}
    first = jevfold.compact(history, size // 10, "shape error", **options)
    second = jevfold.compact(first.messages + history[-2:], size // 20, **options)
    second.recall('"error" AND (shape* OR -a) NEAR/2 ^b %_')
    return history, first, second


def seconds(shape, size, judge):
    start = time.process_time()
    exercise(shape, size, judge)
    return time.process_time() - start


if __name__ == "__main__":
    print(f"{'shape':20} {'judge':6} {'1 MB':>7} {'4 MB':>7} ratio")
    for judge in ("local", "rules"):
        exercise(SHAPES["CRLF"], 100_000, judge)  # imports
        for name in sys.argv[1:] or SHAPES:
            small, large = (seconds(SHAPES[name], size, judge) for size in (SIZE, 4 * SIZE))
            print(
                f"{name:20} {judge:6} {small:6.2f}s {large:6.2f}s {large / small:5.1f}", flush=True
            )
