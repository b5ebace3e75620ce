// What a plugin asks jevfold about one conversation, and what it does when no answer comes.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { ask } from "./worker.js";

const MARKER = "[jevfold";
const SECONDS_FOR_A_LOOK_UP = 30;
const LOG = new URL("log.json", import.meta.url);
const LOG_ENTRIES = 50;
const USAGE = "Usage: /jevfold [preview [FOCUS] | recall WORDS | keep [[--drop] PATTERN] | undo]";

export const COMMAND_DESCRIPTION = "Show jevfold's status; preview or undo a compaction; pin a file; search what was folded";
export const SUMMARY_NOTE =
  "[jevfold: the conversation before this summary is archived. Use recall to search its exact text.]";

export class Conversation {
  isArchived = false;
  settings = { timeout_seconds: 60 };

  // `view()` gives what the model sees. Most requests are answered without it.
  constructor({ id, project, transcriptPath = "", view }) {
    Object.assign(this, { id, project, transcriptPath, view });
  }

  async ask(fields, seconds = SECONDS_FOR_A_LOOK_UP) {
    const { id: conversation, project, transcriptPath } = this;
    const request = { ...fields, conversation, project, transcriptPath, options: {} };
    const answer = await ask(request, seconds);
    return answer.needsView ? ask({ ...request, view: this.view() }, seconds) : answer;
  }

  // `earlier` is the conversation whose archive this one may continue, as a fork does. Returns
  // whether jevfold answered. If not, `hasFolds` keeps the guard up, and /jevfold tells why.
  async open(earlier, hasFolds) {
    const answer = await this.ask({ op: "open", earlier }).catch(() => {});
    this.isArchived = answer?.isArchived ?? hasFolds;
    if (answer) this.settings = await this.ask({ op: "settings" }).catch(() => this.settings);
    return Boolean(answer);
  }

  // For a compaction that the agent began. Returns the answer with a `line` for the user. If the
  // outcome is "summary" or "failed", the agent's own summary should run.
  async compact(history, trigger, focus) {
    const started = Date.now();
    const answer = await this.ask({ op: "compact", ...history, trigger, focus }, this.settings.timeout_seconds).catch(
      (error) => ({ outcome: "failed", line: `Folding failed: ${error.message}.` }),
    );
    if (answer.outcome === "failed" || answer.outcome === "summary") {
      answer.isArchived = await this.ask({ op: "archive", ...history }).then(() => true, () => false);
      const fate = answer.isArchived ? "The history is archived for recall" : "The history is not archived";
      answer.line += ` ${fate}, and the built-in summary runs.`;
    }
    return this.noted(answer, trigger, started);
  }

  // Completes the line of a compaction, and keeps it for `jevfold doctor`.
  noted(answer, trigger, time) {
    const { outcome, warnings = [] } = answer;
    const took = outcome === "folded" ? `; ${((Date.now() - time) / 1000).toFixed(1)} s, no summary` : "";
    const line = [answer.line + took, ...warnings].join(" | ");
    this.isArchived ||= outcome === "folded" || Boolean(answer.isArchived);
    try {
      const entry = { time, conversation: this.id, trigger, outcome, line };
      writeFileSync(LOG, JSON.stringify([...readLog(), entry].slice(-LOG_ENTRIES)));
    } catch {} // the folder may be read-only
    return { ...answer, line };
  }

  // The line for a failure that nobody asked for. It is said once, and not tried at every step.
  gaveUp(cause, time) {
    const line = `Folding failed: ${cause}. It is tried again at /compact, or when the context is full.`;
    return this.noted({ outcome: "failed", line }, "early", time).line;
  }

  async recall({ query, lines }) {
    if (!this.isArchived) return { text: "Nothing has been folded in this conversation yet." };
    return this.ask({ op: "recall", query, lines }).catch((error) => ({ text: `Recall failed: ${error.message}.` }));
  }

  async refusal(tool, input, call, cwd) {
    if (!this.isArchived) return undefined;
    try {
      return (await this.ask({ op: "guard", tool, input, call, cwd })).refusal;
    } catch (error) {
      // With nobody to ask, work goes on, but for the calls that plainly could lose text.
      const replacesFile = tool === "write" && existsSync(resolve(cwd, String(input.path ?? input.filePath)));
      if (!replacesFile && !JSON.stringify(input).includes(MARKER)) return undefined;
      return `jevfold could not check that this call loses nothing (${error.message}). Use edit, and no marker.`;
    }
  }

  // The text that answers `/jevfold ARGUMENTS`, safe to print in a terminal.
  async command(args, history, undo) {
    const [, verb, words] = /^(\S*)\s*(.*)$/s.exec(args.trim());
    const text = await this.#answer(verb, words, history, undo).catch((error) => `Failed: ${error.message}.`);
    return text.replaceAll("\t", "    ").replaceAll("\r\n", "\n").replace(/(?!\n)\p{Cc}/gu, "\ufffd");
  }

  async #answer(verb, words, history, undo) {
    if (verb === "preview") {
      const asked = { op: "preview", ...history, trigger: "manual", focus: words };
      return (await this.ask(asked, this.settings.timeout_seconds)).text;
    }
    if (verb === "recall" && words) return (await this.recall({ query: words })).text;
    if (verb === "keep") return (await this.ask({ op: "keep", words })).text;
    if (verb === "undo" && !words) return undo();
    if (verb) return USAGE;
    const last = readLog().findLast((entry) => entry.conversation === this.id);
    const { text } = await this.ask({ op: "status", ...history });
    return `${text}\nLast compaction: ${last ? `(${new Date(last.time).toLocaleString()}) ${last.line}` : "none"}`;
  }
}

function readLog() {
  try {
    return JSON.parse(readFileSync(LOG, "utf8"));
  } catch {
    return [];
  }
}
