// Passes Claude Code's events to jevfold's Python and carries out the answers. It decides
// nothing. Until a conversation has been compacted, prompts and calls pass untouched.

import { noteProject, readJson } from "./launch.js";
import * as pace from "./pace.js";
import { RECALL_TOOL } from "./recall-tool.js";
import { ask, isBusy } from "./worker.js";

const MARKER = "[jevfold";
const RECALL = "mcp__jevfold__recall";
const SECONDS_FOR_A_LOOK_UP = 30;
const LOG_ENTRIES = 50;
const UNSAVED_ROWS = 64; // the transcript on disk can lag behind by a few rows
const OFFERS_REMEMBERED = 8000;
const VERBS = "preview [FOCUS] | recall WORDS | keep [[--drop] PATTERN] | undo";
const SUMMARY_NOTE =
  "[jevfold: the conversation before this summary is archived. Use recall to search its exact text.]";

let options;
let settings; // the options, until jevfold has said what they and its own settings come to
let resumed; // the event that began a resumed conversation, until the session has started
let current = { journals: new Map() };
let isTerminal = false;
let isEchoDue = false;
let paneLines = [];

export function register(on, given) {
  settings = options = given;

  on("session.start", async ($, e, next) => {
    isTerminal = e.isInteractive;
    await $.tool.register({ ...RECALL_TOOL, isDeferred: false, isReadOnly: true, isConcurrencySafe: true });
    await $.command.register({
      name: "jevfold",
      description: "Show jevfold's status; preview or undo a compaction; pin a file; search what was folded",
      argumentHint: `[${VERBS}]`,
    });
    await noteProject(hostOf($));
    const state = await opened($);
    if (resumed) pace.noteResume(paceHostOf($), state, resumed);
    return next(e);
  });

  // So that the first prompt after /resume or /branch does not wait for the process to start.
  on("classic.SessionStart", async ($, e, next) => {
    if (current.opening && e.source !== "compact") await open($, await conversation($));
    resumed = e;
    if (e.source !== "compact") pace.noteResume(paceHostOf($), await conversation($), e);
    return next(e);
  }).catch(($, e, next) => next(e));

  // The compaction event hides attachments, so they are noted as they come.
  on("session.append", async ($, e, next) => {
    if (isEchoDue && e.door === "command") {
      isEchoDue = e.message.role !== undefined; // its output comes last, and is never sent
      return next(isEchoDue ? { ...e, message: { ...e.message, content: [] } } : e);
    }
    const loop = e.agentId ?? "";
    if (e.door === "response" && !e.agentId) {
      pace.noteResponse(current);
      await pace.raiseThreshold(paceHostOf($)); // if the client did not compact after all
    }
    if (e.message.name === "compact_boundary") {
      current.journals.delete(loop);
      current.isLanding = current.isArchived && !e.agentId;
    } else if (e.door !== "queue") {
      journalOf(loop).push(e);
      if (current.isLanding && !e.agentId && e.message.type === "user") await noteStart($, e.uuid);
    }
    return next(e);
  }).catch(($, e, next) => next(e));

  on("session.compact", async ($, e, next) => {
    if (e.trigger === "precompute") return { skip: "jevfold needs no head start" };
    const answer = await compact($, e);
    if (answer.outcome === "folded") {
      const messages = answer.rows.map((row) => (typeof row === "number" ? e.messages[row] : row));
      return { messages, tokensBefore: answer.before, tokensAfter: answer.after };
    }
    if (answer.outcome === "skipped") return { skip: `jevfold: ${answer.line}` };
    const summary = await next(e);
    if (answer.isArchived && summary.messages) {
      const message = { type: "user", content: [{ type: "text", text: SUMMARY_NOTE }] };
      await $.session.append({ message, agentId: e.agentId });
    }
    return summary;
  }).catch(($, e, next) => {
    if (!next.called && current.isUnasked) return { skip: "jevfold's hook failed; `claude --debug` shows why" };
    if (!next.called) $.ui.log("The plugin's hook failed, so the built-in summary runs. `claude --debug` shows why.");
    return next(e);
  });

  on("command.run", { command: "compact" }, async ($, e, next) => {
    const result = await next(e);
    $.clock.after(0, () => showReport($));
    return result;
  }).catch(($, e, next) => next(e));

  on("turn.complete", async ($, e, next) => {
    showReport($);
    if (e.agentId) current.journals.delete(e.agentId);
    else {
      await pace.afterTurn(paceHostOf($), await conversation($), e.isAborted);
      await tally($);
    }
    return next(e);
  });

  on("turn.start", ($, e, next) => {
    if (!e.agentId) pace.noteTurn(current);
    return next(e);
  });

  // After the user's own hooks, which would inherit a lowered threshold.
  on("classic.UserPromptSubmit", async ($, e, next) => {
    const result = await next(e);
    if (current.isPromptNew) await pace.beforeRequest(paceHostOf($), current, false);
    current.isPromptNew = false;
    return result;
  }).catch(($, e, next) => next(e));

  on("classic.PostToolBatch", async ($, e, next) => {
    const result = await next(e);
    if (!e.agent_id) await pace.beforeRequest(paceHostOf($), current, true);
    return result;
  }).catch(($, e, next) => next(e));

  on("ui.render", { component: "StatusLine" }, ($, e, next) => {
    if (!(settings.status_line && current.statusLine)) return next(e);
    const text = [e.props.text, current.statusLine].filter(Boolean).join("\n");
    return next({ ...e, props: { ...e.props, text } });
  });

  on("prompt.submit", async ($, e, next) => {
    const state = await opened($);
    if (e.turnId && e.attachments) state.hasQueuedMedia = true;
    const context = await hint($, { text: e.text });
    if (e.turnId) return next(withContext(e, context));
    pace.noteTurn(state);
    state.isPromptNew = true;
    const result = await next(withContext(e, context));
    if (result.drop) await pace.afterTurn(paceHostOf($), state, true);
    return result;
  }).catch(($, e, next) => next(e));

  on("tool.call", async ($, e, next) => {
    const { tool, tool_use_id: call, agentId, ...input } = e;
    showReport($);
    await pace.raiseThreshold(paceHostOf($)); // a subagent's command must not inherit it
    if (tool === RECALL) return { result: await recall($, input) };
    if (!current.isArchived) return next(e);
    const deny = await refusal($, { tool, input, call }, agentId);
    if (deny) return { deny };
    const result = await next(e);
    if (!result.isError) return result;
    return withContext(result, await hint($, { text: result.text ?? "", input, call }, agentId));
  }).catch(($, e, next) => next(e));

  // The terminal sends the model no trace of a command that answers in a pane. Elsewhere the
  // client always stores the command's line, which can only be emptied.
  on("command.run", { command: "jevfold" }, async ($, e) => {
    const text = await command($, e.args.trim()).catch((error) => `Failed: ${error.message}.`);
    isEchoDue = !isTerminal;
    if (text === undefined) return {};
    if (!isTerminal) return { text, isTextDisplayOnly: true };
    paneLines = text.replaceAll("\t", "    ").split(/\r?\n/).map((line) => line.replace(/\p{Cc}/gu, "\ufffd"));
    await $.ui.open({ id: "jevfold", focus: true, closeOnEscape: true, rows: paneLines.length + 2 });
    $.ui.invalidate("ui.render");
    return {};
  });

  on("ui.render", { component: "Pane", requestId: "jevfold" }, ($, e) => {
    const { Box, Text } = $.ui.resolve(e);
    const heading = Text({ dimColor: true, children: ["jevfold (arrows scroll, Esc closes)"] });
    const lines = paneLines.map((line) => Text({ children: [line || " "] }));
    return Box({ flexDirection: "column", children: [heading, ...lines] });
  });
}

// /clear, /resume and /branch change the conversation under a running plugin.
async function conversation($) {
  const id = await $.session.id();
  if (current.id !== id) current = { id, journals: new Map(), isArchived: false };
  return current;
}

// A resumed or forked conversation may have an archive: its own, or that of its parent.
async function opened($) {
  const state = await conversation($);
  await (state.opening ??= open($, state));
  return state;
}

async function open($, state) {
  if (state.isArchived) return;
  const { value: inherited } = await $.state.get({ plugin: "jevfold", key: "archive" });
  if (!inherited && !JSON.stringify(await inView($)).includes(MARKER)) return;
  try {
    const [first] = await $.session.messages({ id: state.id });
    const compacted = (await compactionStarts($)).find(({ row }) => row === first?.handle);
    const answer = await requestWithView($, { op: "open", earlier: inherited ?? compacted?.id, canShowView: true });
    if (answer.isArchived) await markArchived($, state);
    await readSettings($).catch(() => {}); // a compaction or /jevfold tells why
  } catch (error) {
    state.isArchived = true;
    $.ui.log(`This conversation's archive is out of reach: ${error.message}.`);
  }
}

async function markArchived($, state) {
  state.isArchived = true;
  await handDown($, state.id);
}

// A fork inherits this value, and so learns whose archive it continues. The model never sees it.
async function handDown($, id) {
  await $.state.set({ plugin: "jevfold", key: "archive" }, id, { lasts: "transcript" });
}

// The client saves that value only when the turn ends. For a turn that was killed, the first row
// after each compaction is noted too, and a fork is recognised by that row.
async function compactionStarts($) {
  return (await $.store.get("starts")) ?? [];
}

async function noteStart($, row) {
  current.isLanding = false;
  await $.store.set("starts", [...(await compactionStarts($)), { row, id: current.id }].slice(-LOG_ENTRIES));
}

async function compact($, e) {
  const started = Date.now();
  const lowered = await pace.raiseThreshold(paceHostOf($));
  // The client also compacts by itself when it has been idle. Like ours, that is worth no summary.
  const isOurs = e.trigger === "auto" ? lowered || !(current.isWorking || e.agentId) : current.early;
  current.isUnasked = Boolean(isOurs);
  const state = await opened($);
  const trigger = isOurs ? "early" : e.trigger;
  let history, answer;
  try {
    history = await historyOf($, e.messages, e.agentId);
    await readSettings($);
    const timing = e.agentId ? {} : { ...(await pace.timing(paceHostOf($), state)), isMidTurn: lowered?.isMidTurn };
    const asked = { op: "compact", ...history, ...timing, trigger, focus: e.instructions };
    answer = await request($, asked, settings.timeout_seconds);
  } catch (error) {
    answer = { outcome: "failed", line: `Folding failed: ${error.message}.` };
  }
  if (answer.outcome === "folded") answer.line += `; ${((Date.now() - started) / 1000).toFixed(1)} s, no summary`;
  if (answer.statusLine) showStatus($, answer.statusLine);
  state.hasFailed = answer.outcome === "failed";
  if (state.hasFailed && trigger === "early") {
    answer.outcome = "skipped";
    if (!state.early) $.ui.log(`${answer.line} The context stays as it is until it is full.`);
  }
  if (answer.outcome === "failed" || answer.outcome === "summary") {
    answer.isArchived = await request($, { op: "archive", ...history }).then(() => true, () => false);
    const fate = answer.isArchived ? "The history is archived for recall" : "The history is not archived";
    answer.line += ` ${fate}, and the built-in summary runs.`;
  }
  if (answer.outcome === "folded" || answer.isArchived) await markArchived($, state);
  if (e.agentId) answer.line = `In a subagent: ${answer.line}`;
  else state.tokensAtResume = undefined;
  answer.line = [answer.line, ...(answer.warnings ?? [])].join(" | ");
  if (answer.outcome !== "skipped") state.report = answer.line;
  if (!isTerminal || e.agentId || answer.outcome !== "folded") showReport($);
  const entry = { time: started, conversation: state.id, trigger, outcome: answer.outcome, line: answer.line };
  await writeLog($, entry).catch(() => {});
  return answer;
}

// The terminal prints the kept rows again, which would push the line off the screen. So there it
// waits for the end of the command, or for the next call or the end of the turn.
function showReport($) {
  if (current.report) $.ui.log(current.report);
  current.report = undefined;
}

async function readSettings($) {
  settings = await request($, { op: "settings" }, settings.timeout_seconds);
}

async function tally($) {
  if (!(current.isArchived || settings.status_line)) return;
  const answer = await request($, { op: "tally", usage: await usageOf($) }).catch(() => {});
  if (answer) showStatus($, answer.text);
}

function showStatus($, text) {
  current.statusLine = text;
  if (settings.status_line) $.ui.invalidate("ui.render");
}

async function hint($, about, agentId) {
  if (!current.isArchived || !settings.auto_recall || isBusy()) return undefined;
  const { value: offered = [] } = await $.state.get({ plugin: "jevfold", key: "offered" });
  const lookUp = requestWithView($, { op: "hint", ...about, offered }, agentId);
  let timer;
  const late = new Promise((resolve) => (timer = $.clock.after(settings.auto_recall_wait_ms, resolve)));
  const answer = await Promise.race([lookUp.catch((error) => $.ui.log(error.message, { to: "debug" })), late]);
  timer.cancel();
  if (!answer?.text) return undefined;
  const remembered = [...offered, ...answer.keys].slice(-OFFERS_REMEMBERED);
  await $.state.set({ plugin: "jevfold", key: "offered" }, remembered, { lasts: "transcript" });
  return answer.text;
}

async function recall($, { query, lines }) {
  if (!(await opened($)).isArchived) return "Nothing has been folded in this conversation yet.";
  return request($, { op: "recall", query, lines }).then(
    (answer) => (answer.image ? [answer.image] : answer.text),
    (error) => `Recall failed: ${error.message}.`,
  );
}

async function refusal($, { tool, input, call }, agentId) {
  try {
    const asked = { op: "guard", tool, input, call, cwd: await $.session.cwd() };
    return (await requestWithView($, asked, agentId)).refusal;
  } catch (error) {
    // With nobody to ask, work goes on, but for the calls that plainly could lose text.
    const replacesFile = tool === "Write" && (await $.fs.exists(input.file_path));
    if (!replacesFile && !JSON.stringify(input).includes(MARKER)) return undefined;
    return `jevfold could not check that this call loses nothing (${error.message}). Use Edit, and no marker.`;
  }
}

async function command($, args) {
  const [, verb, words] = /^(\S*)\s*(.*)$/s.exec(args);
  const { id } = await opened($);
  if (verb === "preview") {
    const history = await historyOf($, await $.session.messages({ id }));
    const asked = { op: "preview", ...history, trigger: "manual", focus: words };
    return (await request($, asked, settings.timeout_seconds)).text;
  }
  if (verb === "recall" && words) return (await request($, { op: "recall", query: words })).text;
  if (verb === "keep") {
    const { text } = await requestWithView($, { op: "keep", words });
    await handDown($, id);
    return text;
  }
  if (verb === "undo" && !words) return undo($);
  if (verb) return `Usage: /jevfold [${VERBS}]`;
  const last = (await readLog($)).findLast((entry) => entry.conversation === id && entry.outcome !== "skipped");
  const status = await request($, { op: "status", usage: await usageOf($) }).then(
    (answer) => answer.text,
    (error) => `Not working: ${error.message}.`,
  );
  const lastLine = last ? `(${new Date(last.time).toLocaleString()}) ${last.line}` : "none";
  return `${status}\nLast compaction: ${lastLine}`;
}

// The terminal can swap the conversation, but not while a command runs.
async function undo($) {
  const { copy, text, resume } = await request($, { op: "undo", usage: await usageOf($) }, settings.timeout_seconds);
  if (!isTerminal) return `${text} To go on in it: ${resume}`;
  $.clock.after(0, async () => {
    const loaded = await $.session.load({ id: copy }).catch(() => ({}));
    $.ui.log(loaded.id ? `${text} You are in it now.` : `${text} To go on in it: ${resume}`);
  });
  return undefined;
}

async function historyOf($, messages, agentId) {
  const { transcriptPath } = await $.session.info();
  const subagent = transcriptPath.replace(/\.jsonl$/, `/subagents/agent-${agentId}.jsonl`);
  const transcript = agentId ? subagent : transcriptPath;
  const isSaved = transcriptPath !== "" && (await $.fs.exists(transcript));
  const journal = journalOf(agentId ?? "");
  return {
    rows: messages.map(slim),
    transcript: isSaved ? transcript : undefined,
    journal: isSaved ? journal.slice(-UNSAVED_ROWS) : journal,
    hasQueuedMedia: current.hasQueuedMedia,
    isSubagent: agentId !== undefined,
    model: await $.session.model(),
    usage: await usageOf($),
  };
}

async function usageOf($) {
  const { tokens, breakdown } = (await $.session.usage({ breakdown: "summary" })).context;
  const threshold = breakdown.autoCompactThreshold ?? breakdown.rawMaxTokens;
  return { tokens, threshold, categories: breakdown.categories, isAutomatic: breakdown.isAutoCompactEnabled };
}

// Without `as: "api"`, the list would include what a compaction has replaced.
async function inView($, agentId) {
  const messages = await $.session.messages({ as: "api", agentId });
  return Array.isArray(messages) ? messages.flatMap((message) => message.content).map(withoutMedia) : [];
}

// Fetching the view is the costly part, and most requests are answered without it.
async function requestWithView($, asked, agentId) {
  const answer = await request($, asked);
  return answer.needsView ? request($, { ...asked, view: await inView($, agentId) }) : answer;
}

async function request($, fields, seconds = SECONDS_FOR_A_LOOK_UP) {
  const { transcriptPath } = await $.session.info();
  const session = { conversation: current.id, transcriptPath, project: await $.session.root() };
  return ask(hostOf($), { host: "claude-code", ...fields, ...session, options }, seconds);
}

async function logPath($) {
  return `${(await $.process.hookEnv()).CLAUDE_PLUGIN_DATA}/log.json`;
}

async function readLog($) {
  return (await readJson(hostOf($), await logPath($)).catch(() => {})) ?? [];
}

async function writeLog($, entry) {
  await $.fs.write(await logPath($), JSON.stringify([...(await readLog($)), entry].slice(-LOG_ENTRIES)));
}

// The client does not let `$` cross into another file.
function hostOf($) {
  return {
    root: $.plugin.root,
    project: () => $.session.root(),
    isWindows: async () => (await $.session.info()).platform === "windows",
    settings: (source) => $.settings.read({ source }),
    variables: async () => ({
      HOME: await $.env.get("HOME"),
      USERPROFILE: await $.env.get("USERPROFILE"),
      PATH: await $.env.get("PATH"),
      XDG_CONFIG_HOME: await $.env.get("XDG_CONFIG_HOME"),
      LOCALAPPDATA: await $.env.get("LOCALAPPDATA"),
      JEVFOLD_HOME: await $.env.get("JEVFOLD_HOME"),
      JEVFOLD_PYTHON: await $.env.get("JEVFOLD_PYTHON"),
      JEVFOLD_PACE: await $.env.get("JEVFOLD_PACE"),
      JEVFOLD_CACHE_SECONDS: await $.env.get("JEVFOLD_CACHE_SECONDS"),
      JEVFOLD_PLUGIN_STATUS_LINE: await $.env.get("JEVFOLD_PLUGIN_STATUS_LINE"),
      JEVFOLD_PLUGIN_COMPACT_AT_PERCENT: await $.env.get("JEVFOLD_PLUGIN_COMPACT_AT_PERCENT"),
    }),
    exists: (path) => $.fs.exists(path).catch(() => false),
    read: (path) => $.fs.read(path),
    after: (ms, act) => $.clock.after(ms, act),
    open: (how) => $.process.open(how),
    send: (token, text) => $.process.send({ token, text }),
    next: (token) => $.process.read({ token }),
    close: (token) => $.process.close({ token }),
  };
}

function paceHostOf($) {
  return {
    ...hostOf($),
    isTerminal: () => isTerminal,
    isCurrent: (state) => state === current,
    settingsInForce: () => settings,
    readSettings: () => readSettings($),
    figures: () => $.session.usage(),
    usage: () => usageOf($),
    askIfDue: async (facts) => request($, { op: "due", ...facts, model: await $.session.model() }),
    runCompact: () => $.command.run({ command: "compact" }).catch(() => {}).then(() => showReport($)),
    override: () => $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"),
    setOverride: (percent) => $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", percent),
  };
}

function journalOf(loop) {
  if (!current.journals.has(loop)) current.journals.set(loop, []);
  return current.journals.get(loop);
}

// A row holds each result up to three times.
function slim({ role, text, handle, toolUses, toolResults = [] }) {
  return {
    role,
    text,
    handle,
    toolUses: toolUses.map(({ tool_use_id, tool, input }) => ({ tool_use_id, tool, input })),
    toolResults: toolResults.map(({ tool_use_id, text, isError }) => ({ tool_use_id, text, isError })),
  };
}

function withoutMedia({ source, signature, ...block }) {
  return Array.isArray(block.content) ? { ...block, content: block.content.map(withoutMedia) } : block;
}

function withContext(event, text) {
  return text ? { ...event, context: [...(event.context ?? []), text] } : event;
}
