// Passes pi's events to jevfold's Python and carries out the answers. It decides nothing.

import { Text } from "@earendil-works/pi-tui";
import { COMMAND_DESCRIPTION, Conversation, SUMMARY_NOTE } from "./conversation.js";
import { binding, stop } from "./worker.js";

const ENTRY = "jevfold"; // the type of our entries in the session, which the model never sees
const DEFAULT_RESERVE_TOKENS = 16_384;
// pi's own compaction must end in a summary, so this stands in for one.
const NO_SUMMARY = "There is no summary. The conversation follows, with old tool output folded by jevfold.";

export default function (pi) {
  let conversation, opening, isSummarised, isFailing;

  pi.on("session_start", (_, ctx) => {
    const session = ctx.sessionManager;
    conversation = new Conversation({
      id: session.getSessionId(),
      project: ctx.cwd,
      transcriptPath: session.getSessionFile(),
      view: () => session.buildSessionProjection().messages.map(withoutDetails),
    });
    const earlier = recorded(ctx, "conversation").at(-1); // a fork inherits the entries
    opening = conversation.open(earlier, Boolean(earlier)).then((isOpen) => isOpen && earlier && handDown(ctx)).catch(() => {});
  });

  pi.on("session_shutdown", stop);

  pi.on("before_agent_start", async (event, ctx) => {
    await opening;
    await compactIfDue(ctx, event.prompt);
    const content = event.prompt && (await hint(ctx, { text: event.prompt }));
    return content ? { message: { customType: ENTRY, content, display: false } } : undefined;
  });

  // This comes before pi's own check, which then finds the context small.
  pi.on("turn_end", async (event, ctx) => {
    if (event.outcome !== "completed") return;
    await tally(ctx, 1);
    await compactIfDue(ctx);
  });

  pi.on("session_before_compact", async (event, ctx) => {
    await opening;
    const history = { ...historyOf(ctx), getsNote: true };
    const trigger = event.reason === "manual" ? "manual" : "auto";
    const answer = await conversation.compact(history, trigger, event.customInstructions);
    isFailing = answer.outcome === "failed";
    carryOut(ctx, answer); // even after Esc: it is archived and counted, and valid by itself
    isSummarised = answer.isArchived;
    if (answer.outcome === "skipped") return { cancel: true };
    if (answer.outcome !== "folded") return undefined;
    const { branchEntries, preparation } = event;
    const earlier = branchEntries.findLast((entry) => entry.type === "compaction");
    const firstKeptEntryId = earlier?.firstKeptEntryId ?? branchEntries[0].id;
    const summary = preparation.previousSummary ?? NO_SUMMARY;
    return { compaction: { summary, firstKeptEntryId, tokensBefore: answer.before, details: earlier?.details } };
  });

  pi.on("session_compact", (_, ctx) => {
    if (isSummarised) ctx.sessionManager.appendCustomMessageEntry(ENTRY, SUMMARY_NOTE, false);
  });

  pi.on("context", (event) => void mendLogs(event.messages));

  pi.on("tool_call", async ({ toolName, input, toolCallId }, ctx) => {
    if (toolName === binding.recall.name) return undefined;
    const reason = await conversation.refusal(toolName, input, toolCallId, ctx.cwd);
    return reason ? { block: true, reason } : undefined;
  });

  pi.on("tool_result", async ({ isError, content, input, toolCallId, parentToolCallId, structuredContent }, ctx) => {
    if (!isError || parentToolCallId) return undefined;
    const text = await hint(ctx, { text: content.map((block) => block.text ?? "").join("\n"), input, call: toolCallId });
    return text ? { content: [...content, { type: "text", text }], structuredContent } : undefined;
  });

  pi.registerTool({
    ...binding.recall,
    label: "Recall",
    async execute(_, args) {
      const { text, image } = await conversation.recall(args);
      const block = image ? { type: "image", mimeType: image.source.media_type, data: image.source.data } : { type: "text", text };
      return { content: [block], details: {} };
    },
  });

  pi.registerCommand("jevfold", {
    description: COMMAND_DESCRIPTION,
    async handler(args, ctx) {
      await opening;
      ctx.ui.notify(await conversation.command(args, historyOf(ctx), () => undo(ctx)));
      if (args.trim().startsWith("keep")) handDown(ctx);
    },
  });

  pi.registerEntryRenderer(ENTRY, ({ data }, _, theme) =>
    data.line ? new Text(theme.fg("dim", `jevfold: ${data.line}`), 1, 0) : undefined,
  );

  // With a prompt, the turn is about to start. The prompt is not in the session yet.
  async function compactIfDue(ctx, prompt) {
    if (isFailing || pi.getSettings().compaction?.enabled === false) return;
    const facts = { ...factsOf(ctx), isMidTurn: prompt === undefined };
    const started = Date.now();
    try {
      if (!(await conversation.ask({ op: "due", ...facts })).isDue) return;
      const asked = { op: "compact", trigger: "early", ...historyOf(ctx), ...facts };
      if (prompt) asked.entries.push({ message: { role: "user", content: prompt } });
      const answer = await conversation.ask(asked, conversation.settings.timeout_seconds);
      if (answer.outcome === "folded") carryOut(ctx, conversation.noted(answer, "early", started));
    } catch (error) {
      isFailing = true;
      carryOut(ctx, { line: conversation.gaveUp(error.message, started) });
    }
  }

  function carryOut(ctx, { line, before, after, rows }) {
    if (conversation.isArchived) handDown(ctx); // first, so that no marker is without its archive
    pi.appendEntry(ENTRY, { line, fold: rows && { freed: before - after, ids: rows.map((row) => row.id) } });
    for (const { id, replacement } of rows ?? []) ctx.sessionManager.appendContextEdit(id, replacement);
    if (ctx.mode !== "tui") ctx.ui.notify(`jevfold: ${line}`);
    tally(ctx, 0);
  }

  // Names the archive in the session, for a fork to find.
  function handDown(ctx) {
    if (recorded(ctx, "conversation").at(-1) !== conversation.id) pi.appendEntry(ENTRY, { conversation: conversation.id });
  }

  // Gives each entry that the newest compaction edited the content that it had before.
  async function undo(ctx) {
    await ctx.waitForIdle();
    const session = ctx.sessionManager;
    const branch = session.getBranch();
    const undone = recorded(ctx, "undone");
    const at = branch.findLastIndex((entry) => entry.customType === ENTRY && entry.data?.fold && !undone.includes(entry.id));
    const isSummarised = branch.slice(at).some((entry) => entry.type === "compaction" && !entry.fromHook);
    if (at < 0 || isSummarised) return "There is no compaction to undo.";
    const { freed, ids } = branch[at].data.fold;
    const { text, isUndone, dropsThinking } = await conversation.ask({ op: "undo", ...factsOf(ctx), freed });
    if (!isUndone) return text;
    const edits = new Map(branch.slice(0, at).map((entry) => [entry.targetId, entry.replacement]));
    for (const id of ids.toReversed()) {
      const entry = session.getEntry(id);
      session.appendContextEdit(id, edits.get(id) ?? { content: (entry.message ?? entry).content });
    }
    for (const { id, message } of dropsThinking ? historyOf(ctx).entries : []) {
      if (message.role !== "assistant" || !message.content.some(isThinking)) continue;
      session.appendContextEdit(id, { content: message.content.filter((block) => !isThinking(block)) });
    }
    pi.appendEntry(ENTRY, { undone: branch[at].id });
    await tally(ctx, 0);
    return text;
  }

  async function tally(ctx, requests) {
    const { isArchived, settings } = conversation;
    if (isFailing || !(isArchived || settings.status_line)) return;
    try {
      const { text } = await conversation.ask({ op: "tally", ...factsOf(ctx), requests });
      if (settings.status_line) ctx.ui.setStatus(ENTRY, text);
    } catch {} // it costs only a figure
  }

  async function hint(ctx, about) {
    const { isArchived, settings } = conversation;
    if (!isArchived || !settings.auto_recall) return undefined;
    const lookUp = conversation.ask({ op: "hint", ...about, offered: recorded(ctx, "offered").flat() }).catch(() => {});
    let timer;
    const late = new Promise((resolve) => (timer = setTimeout(resolve, settings.auto_recall_wait_ms)));
    const answer = await Promise.race([lookUp, late]);
    clearTimeout(timer);
    if (answer?.text) pi.appendEntry(ENTRY, { offered: answer.keys });
    return answer?.text;
  }

  function factsOf(ctx) {
    const { provider, id, contextWindow, promptCache } = ctx.model ?? {};
    const { modelOverrides, reserveTokens } = pi.getSettings().compaction ?? {};
    const reserve = modelOverrides?.[`${provider}/${id}`]?.reserveTokens ?? reserveTokens ?? DEFAULT_RESERVE_TOKENS;
    const usage = ctx.getContextUsage();
    const lastRequest = ctx.sessionManager
      .getBranch()
      .findLast((entry) => entry.message?.role === "assistant" || entry.kind === "cache_warm");
    return {
      model: id ?? "",
      usage: { tokens: usage?.tokens ?? 0, limit: (usage?.contextWindow ?? contextWindow) - reserve },
      idleSeconds: lastRequest && Math.max(0, Date.now() - Date.parse(lastRequest.timestamp)) / 1000,
      cacheSeconds: promptCache?.[process.env.PI_CACHE_RETENTION === "long" ? "long" : "short"],
    };
  }

  function historyOf(ctx) {
    const entries = ctx.sessionManager
      .buildSessionProjection()
      .entries.flatMap(({ sourceEntry, messages }) => messages.map((m) => ({ id: sourceEntry.id, message: withoutDetails(m) })));
    mendLogs(entries.map((entry) => entry.message));
    return { entries, ...factsOf(ctx) };
  }
}

// The values of one field in our entries on this branch, oldest first.
function recorded(ctx, field) {
  const ours = ctx.sessionManager.getBranch().filter((entry) => entry.type === "custom" && entry.customType === ENTRY);
  return ours.map((entry) => entry.data[field]).filter((value) => value !== undefined);
}

// An edit changes only content, so a log's result still has the name and flag of the one it replaced.
function mendLogs(messages) {
  const names = new Map();
  for (const message of messages) {
    if (message.role === "assistant") for (const block of message.content) names.set(block.id, block.name);
    const name = message.role === "toolResult" && names.get(message.toolCallId);
    if (name && name !== message.toolName) Object.assign(message, { toolName: name, isError: false });
  }
}

const isThinking = (block) => block.type === "thinking";

function withoutDetails({ details, nestedCalls, ...message }) {
  return message;
}
