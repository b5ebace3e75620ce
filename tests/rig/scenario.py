"""Work, compact, recall, resume and auto-compact in the real client; print what holds.

Usage, in tests/:
  python -m rig.scenario            installs the plugin with `jevfold install` first
  python -m rig.scenario OPTION...  passes the options to the client instead
"""

import sys
import tempfile
from pathlib import Path

from rig.client import ClaudeCode, loopback_only
from rig.fake_api import Reply, calls, says, thinks

RULE = "Never touch anything under src/generated."
INTERJECTION = "Also keep timestamps in UTC."
SKILL = "Always run the linter before a commit."
NARRATION = "The retry logic lives in the third module."
UNREAD = "newest-output-not-yet-seen"


def module(number: int) -> str:
    step = "def step_{0}_{1}(order):\n    return order.total * {1} + {0}  # checked {0}/{1}\n"
    return "\n".join(step.format(number, line) for line in range(300))


def read_modules(claude: ClaudeCode, numbers: range) -> list[Reply]:
    paths = [claude.write(f"src/module_{n}.py", module(n)) for n in numbers]
    return [
        Reply([thinks("next two"), calls("Read", file_path=a), calls("Read", file_path=b)])
        for a, b in zip(paths[::2], paths[1::2], strict=True)
    ]


def work(claude: ClaudeCode) -> None:
    interrupted = claude.typing_during("cat src/module_0.py src/module_1.py", INTERJECTION)
    claude.say("Hello.")
    claude.say("Use the house skill.", Reply([calls("Skill", skill="house")]))
    claude.say(RULE, *read_modules(claude, range(2)), interrupted)
    claude.say("Read on.", *read_modules(claude, range(2, 24)), Reply([says(NARRATION)]))


def play(claude: ClaudeCode, options: list[str]) -> dict[str, bool]:
    said = (RULE, INTERJECTION, SKILL, NARRATION)
    claude.write(".claude/skills/house/SKILL.md", f"---\nname: house\ndescription: x\n---\n{SKILL}")
    with claude.started(*options):
        work(claude)
        before = claude.last_sent()
        holds = {"the scripted work reaches the model": not claude.api.violations}
        claude.say("/compact")
        claude.say("Carry on.")
        after = claude.last_sent()
        holds["/compact frees 70% or more"] = len(after) < 0.3 * len(before)
        holds |= {f"still in view: {text}": text in after for text in said}
        gone = next((f"step_{n}_150" for n in range(24) if f"step_{n}_150(" not in after), "")
        tool = next(
            (t["name"] for t in claude.api.requests[-1]["tools"] if "recall" in t["name"]), ""
        )
        claude.say("Look it up.", Reply([calls(tool or "recall", query=gone)]))
        holds["recall finds a folded line by name"] = f"def {gone}(order)" in claude.last_sent()
    with claude.started(*options, "--resume", claude.conversation_id):
        claude.say("Back again.")
        holds["resume stays compacted"] = len(claude.last_sent()) < 0.35 * len(before)
        full = Reply([calls("Bash", command="cat unread.txt")], context_tokens=370_000)
        claude.write("unread.txt", UNREAD)
        claude.say("More.", *read_modules(claude, range(24, 48)), full)
        holds["auto-compaction frees room mid-turn"] = len(claude.last_sent()) < 0.6 * len(before)
        holds["the unread result is in view"] = UNREAD in claude.last_sent()
        holds["all prose survives a second round"] = all(t in claude.last_sent() for t in said)
    holds["no summary was requested"] = claude.api.summaries == 0
    holds[f"no request breaks an API rule {claude.api.violations[:1]}"] = not claude.api.violations
    return holds


def main() -> int:
    with loopback_only(), tempfile.TemporaryDirectory() as root:
        claude = ClaudeCode(Path(root))
        if not sys.argv[1:]:
            claude.run("jevfold", "install")
        holds = play(claude, sys.argv[1:])
    for name, held in holds.items():
        print("ok  " if held else "FAIL", name)
    print(f"{sum(holds.values())} of {len(holds)} hold")
    return not all(holds.values())


if __name__ == "__main__":
    sys.exit(main())
