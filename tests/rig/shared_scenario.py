"""One scenario for every agent, after `jevfold install`. It prints a table of what holds.

Usage, in tests/:  python -m rig.shared_scenario [AGENT...]
"""

import sys
import tempfile
from contextlib import closing
from importlib import import_module
from pathlib import Path

from jevfold.hosts.installing import AGENTS
from rig.client import Agent, ClaudeCode, loopback_only
from rig.fake_api import Reply, says, thinks
from rig.scenario import NARRATION, RULE, UNREAD, module


def driver(name: str) -> type[Agent]:
    """Every agent that `jevfold install` knows must have one."""
    return ClaudeCode if name == ClaudeCode.NAME else import_module(f"rig.{name}").Client


def reading(agent: Agent, numbers: range) -> list[Reply]:
    """Replies that read modules of about 9,000 tokens each, two at a time."""
    paths = [agent.write(f"src/module_{n}.py", module(n)) for n in numbers]
    return [
        Reply([thinks("next two"), agent.reads(a), agent.reads(b)])
        for a, b in zip(paths[::2], paths[1::2], strict=True)
    ]


def work(agent: Agent, numbers: range = range(12)) -> None:
    """Read modules, and leave them behind the newest turns."""
    agent.say(RULE, *reading(agent, numbers), Reply([says(NARRATION)]))
    for _ in range(3):
        agent.say("Go on.")


def folded_names(agent: Agent) -> list[str]:
    """Functions of the first module that the model no longer sees, far apart from each other."""
    return [name for n in range(100, 300, 20) if (name := f"step_0_{n}") not in agent.last_sent()]


def result_of(agent: Agent, call: dict) -> str:
    agent.say("Go on.", Reply([call]))
    return agent.last_result()["content"]


def play(agent: Agent) -> dict[str, bool]:
    def has_prose() -> bool:
        return all(text in agent.last_sent() for text in (RULE, NARRATION))

    def recalls(name: str) -> bool:
        return f"def {name}(order)" in result_of(agent, agent.recalls(name))

    agent.run("jevfold", "install", agent.NAME)
    agent.env["JEVFOLD_PLUGIN_AUTO_RECALL_WAIT_MS"] = "8000"  # a busy machine may take its time
    holds = {}
    with agent.opened():
        work(agent)
        before = len(agent.last_sent())
        agent.compact()
        agent.say("Carry on.")
        holds["/compact frees 70% or more"] = len(agent.last_sent()) < 0.3 * before
        holds["what was said stays"] = has_prose()
        holds["one line tells the user"] = sum("tokens" in n for n in agent.notices()) == 1
        gone = [*folded_names(agent), *["nothing was folded"] * 4]
        holds["recall finds a folded line"] = recalls(gone[0])
        agent.say(f"What does {gone[1]} return?")
        holds["automatic recall quotes one"] = f"def {gone[1]}(order)" in agent.last_sent()
        refusal = result_of(agent, agent.runs("echo new > src/module_0.py"))
        is_whole = (agent.project / "src/module_0.py").read_text() == module(0)
        holds["an overwrite is refused"] = "Read the file first" in refusal and is_whole
        agent.kill()
    with agent.opened("resume"):
        agent.say("Back again.")
        holds["resume after a kill stays compacted"] = len(agent.last_sent()) < 0.35 * before
    with agent.opened("fork"):
        agent.say("Another way.")
        holds["a fork stays compacted"] = len(agent.last_sent()) < 0.35 * before
        holds["a fork recalls its parent's lines"] = recalls(gone[2])
        agent.write("unread.txt", UNREAD)
        full = Reply([agent.runs("cat unread.txt")], context_tokens=agent.FULL_TOKENS)
        agent.say("More.", *reading(agent, range(12, 24)), full)
        holds["a full context compacts in mid-turn"] = len(agent.last_sent()) < 0.7 * before
        holds["the unread result stays"] = UNREAD in agent.last_sent()
        holds["what was said stays a second time"] = has_prose()
    holds["no summary was requested"] = agent.api.summaries == 0
    agent.run("jevfold", "uninstall", agent.NAME)
    with agent.opened("resume"):
        agent.say("Without it now.")
        holds["it goes on after uninstall"] = has_prose() and "Without it" in agent.last_sent()
    holds["no request breaks an API rule"] = not agent.api.violations
    return holds


def main() -> int:
    columns = {}
    for name in sys.argv[1:] or AGENTS:
        with (
            loopback_only(),
            tempfile.TemporaryDirectory() as root,
            closing(driver(name)(Path(root))) as agent,
        ):
            columns[name] = play(agent)
    print(f"| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for check in columns[name]:
        cells = ("yes" if holds[check] else "NO" for holds in columns.values())
        print(f"| {check} | {' | '.join(cells)} |")
    return not all(held for holds in columns.values() for held in holds.values())


if __name__ == "__main__":
    sys.exit(main())
