// Passes OpenCode's events to jevfold's Python and carries out the answers. It decides nothing.
// An error in a hook ends the user's turn, so only a refusal and a command may throw.

import { COMMAND_DESCRIPTION, Conversation, SUMMARY_NOTE } from "./conversation.js";
import { binding } from "./worker.js";

const CLEARED_BY_US = 1; // in place of the time at which OpenCode pruned a result
const TOAST_MS = 8000;
const LONG_TOAST_MS = 30_000;

export const Jevfold = async ({ client, directory }) => {
  const sessions = new Map();
  let compaction = {};
  let providers;

  const hooks = {
    config: (config) => {
      // OpenCode would otherwise write back the part that `compacting` deletes.
      config.compaction = compaction = { ...config.compaction, tail_turns: 0 };
      config.command = { jevfold: { template: "", description: COMMAND_DESCRIPTION }, ...config.command };
    },

    event: ({ event }) => {
      const state = event.type === "session.idle" && sessions.get(event.properties.sessionID);
      if (state) state.sent = [];
    },

    // A fork does not name its parent, but inherits this stamp. The model never sees it.
    "chat.message": ({ sessionID }, { message, parts }) => {
      const text = parts.find((part) => part.type === "text" && !part.ignored);
      if (text) text.metadata = { ...text.metadata, jevfold: { conversation: sessionID, prompt: message.id } };
    },

    "experimental.chat.messages.transform": async (_, { messages }) => {
      if (messages.length === 0) return;
      const state = await opened(messages[0].info.sessionID);
      // The summariser's input comes here too. A flag alone would outlast a compaction that was
      // aborted, but every later request has a newer message.
      state.isSummarising = messages.every(({ info }) => info.time.created <= state.summary?.started);
      if (!state.isSummarising) await prepare(state, messages);
      else if (state.summary.isVerbatim) messages.length = 0;
    },

    // OpenCode always asks the model for a summary. If none is needed, the request is made empty,
    // and the part that would hide the earlier messages is deleted.
    "experimental.session.compacting": async ({ sessionID }, output) => {
      const summary = { started: Date.now() };
      const state = Object.assign(await opened(sessionID), { summary });
      const messages = await messagesOf(sessionID);
      const at = messages.findLastIndex(({ parts }) => parts.some(isCompaction));
      const [part] = messages[at].parts.filter(isCompaction);
      const history = await historyOf(messages.slice(0, at));
      const answer = await state.conversation.compact(history, part.auto ? "auto" : "manual");
      if (answer.outcome === "folded" || answer.outcome === "skipped") {
        await client._client.delete({ url: urlOf(part), throwOnError: true });
        const isFinished = messages[at - 1].info.finish === "stop";
        Object.assign(summary, { isVerbatim: true, isFinished, line: `jevfold: ${answer.line}` });
        state.isFailing = false;
        output.prompt = "Reply with OK.";
        await markCleared(messages, answer.cleared);
      } else {
        summary.isArchived = answer.isArchived;
        tell(state, answer.line, "warning");
      }
    },

    "experimental.text.complete": ({ sessionID }, output) => {
      const { summary, isSummarising } = sessions.get(sessionID);
      if (!isSummarising) return;
      if (summary.isVerbatim) output.text = summary.line;
      else if (summary.isArchived) output.text += `\n\n${SUMMARY_NOTE}`;
    },

    "experimental.compaction.autocontinue": ({ sessionID }, output) => {
      if (sessions.get(sessionID).summary.isFinished) output.enabled = false;
    },

    // It would mark every argument as required.
    "tool.definition": ({ toolID }, output) => {
      if (toolID === binding.recall.name) output.jsonSchema = binding.recall.parameters;
    },
  };

  return {
    ...Object.fromEntries(Object.entries(hooks).map(([name, hook]) => [name, neverThrowing(hook)])),

    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      if (tool === binding.recall.name) return;
      const refusal = await sessions.get(sessionID)?.conversation.refusal(tool, args, callID, directory);
      if (refusal) throw new Error(refusal);
    },

    // Only an error keeps a command from going on to the model.
    "command.execute.before": async ({ command, sessionID, arguments: args }) => {
      if (command !== "jevfold") return;
      await answerCommand(sessionID, args);
      throw new Error("jevfold has answered");
    },

    tool: {
      [binding.recall.name]: {
        description: binding.recall.description,
        args: binding.recall.parameters.properties,
        async execute(args, { sessionID }) {
          const { text, image } = await (await opened(sessionID)).conversation.recall(args);
          if (!image) return text;
          const { media_type: mime, data } = image.source;
          return { output: "The image is attached.", attachments: [{ type: "file", mime, url: `data:${mime};base64,${data}` }] };
        },
      },
    },
  };

  async function opened(id) {
    if (!sessions.has(id)) {
      const state = { sent: [] };
      state.conversation = new Conversation({ id, project: directory, view: () => state.sent.map(slim) });
      state.opening = open(state, id).catch(() => {});
      sessions.set(id, state);
    }
    await sessions.get(id).opening;
    return sessions.get(id);
  }

  // A subagent may recall what its parent has folded, and a fork what it has inherited.
  async function open(state, id) {
    const { parentID } = (await client.session.get({ path: { id } })).data;
    state.isSubagent = Boolean(parentID);
    const parts = (await messagesOf(id)).flatMap((message) => message.parts);
    const stamps = parts.map((part) => part.metadata?.jevfold?.conversation);
    await state.conversation.open(parentID ?? stamps.findLast((stamp) => stamp && stamp !== id), parts.some(isClearedByUs));
  }

  async function answerCommand(id, args) {
    const state = await opened(id);
    const { conversation } = state;
    const { revert } = (await client.session.get({ path: { id } })).data;
    const messages = await messagesOf(id);
    if (revert) messages.splice(messages.findIndex(({ info }) => info.id === revert.messageID));
    if (state.sent.length === 0) state.sent = messages;
    const history = await historyOf(messages);
    const undo = async () => (await conversation.ask({ op: "undo", ...history })).text;
    const text = await conversation.command(args, history, undo);
    // A new message would join a running turn, or make a revert final.
    if (revert || (await client.session.status()).data[id]) return tell(state, text, "info", LONG_TOAST_MS);
    const { agent, model } = newestPrompt(messages);
    const parts = [{ type: "text", text, ignored: true }];
    await client.session.prompt({ path: { id }, body: { noReply: true, agent, model, variant: model?.variant, parts } });
  }

  async function prepare(state, messages) {
    const { conversation } = state;
    const started = Date.now();
    state.sent = messages;
    const isAutomatic = compaction.auto !== false && !state.isFailing;
    let answer;
    try {
      const asked = { op: "prepare", ...(await historyOf(messages)), isAutomatic };
      answer = await conversation.ask(asked, conversation.settings.timeout_seconds);
    } catch (error) {
      if (!state.isFailing) tell(state, conversation.gaveUp(error.message, started), "warning");
      state.isFailing = true;
      return isAutomatic ? prepare(state, messages) : undefined; // the earlier folds may still apply
    }
    if (answer.outcome === "folded") {
      tell(state, conversation.noted(answer, "auto", started).line, "info");
      await markCleared(messages, answer.cleared).catch(() => {});
    }
    if (answer.rows) messages.splice(0, Infinity, ...answer.rows.map((row) => messageFrom(row, messages[row.place])));
    // After a revert, marks can outlast the compaction that they were set for.
    else for (const message of messages) message.parts = message.parts.map((part) => (isClearedByUs(part) ? unmarked(part) : part));
  }

  // The history must fit the window without jevfold too, as after a fault or an uninstall. With this
  // mark OpenCode itself leaves a result out of its requests, though it keeps the text.
  async function markCleared(messages, calls) {
    const cleared = new Set(calls);
    for (const part of messages.flatMap(({ parts }) => parts)) {
      if (!cleared.has(part.callID) || part.state.status !== "completed" || part.state.time.compacted) continue;
      const state = { ...part.state, time: { ...part.state.time, compacted: CLEARED_BY_US } };
      await client._client.patch({ url: urlOf(part), body: { ...part, state }, throwOnError: true });
    }
  }

  async function historyOf(messages) {
    const { providerID, modelID = "" } = newestPrompt(messages).model ?? {};
    providers ??= (await client.config.providers()).data.providers;
    const limit = providers.find(({ id }) => id === providerID)?.models[modelID]?.limit ?? {};
    return { messages: messages.map(slim), model: modelID, limit, reserved: compaction.reserved };
  }

  async function messagesOf(id) {
    return (await client.session.messages({ path: { id }, throwOnError: true })).data;
  }

  function tell({ isSubagent }, line, variant, duration = TOAST_MS) {
    const message = isSubagent ? `In a subagent: ${line}` : line;
    client.tui.showToast({ body: { title: "jevfold", message, variant, duration } }).catch(() => {});
  }
};

function neverThrowing(hook) {
  return async (...args) => {
    try {
      await hook(...args);
    } catch {} // OpenCode then does what it would do without us
  };
}

function messageFrom(row, { info, parts }) {
  return {
    info: { ...info, role: row.role },
    parts: row.parts.map((part) => (typeof part === "number" ? unmarked(parts[part]) : part)),
  };
}

// Without the copies of files and diffs that OpenCode keeps for its own display.
function slim({ info, parts }) {
  const slimmed = ({ metadata: { exit, loaded, interrupted, output } = {}, ...state }) => ({
    ...state,
    metadata: { exit, loaded, interrupted, output: interrupted && output },
  });
  return {
    info: { ...info, summary: info.summary === true, system: undefined },
    parts: parts.map((part) => (part.state ? { ...part, state: slimmed(part.state) } : part)),
  };
}

const unmarked = (part) => (part.state?.time?.compacted ? { ...part, state: { ...part.state, time: {} } } : part);
const isClearedByUs = (part) => part.state?.time?.compacted === CLEARED_BY_US;
const newestPrompt = (messages) => messages.findLast(({ info }) => info.role === "user")?.info ?? {};
const isCompaction = (part) => part.type === "compaction";
const urlOf = ({ sessionID, messageID, id }) => `/session/${sessionID}/message/${messageID}/part/${id}`;
