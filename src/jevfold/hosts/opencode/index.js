// Passes OpenCode's events to jevfold's Python and carries out the answers. It decides nothing.
// An error in a hook ends the user's turn, so only a refusal and a command may throw.

import { COMMAND_DESCRIPTION, Conversation, SUMMARY_NOTE } from "./conversation.js";
import { binding } from "./worker.js";

const CLEARED_BY_US = 1; // in place of the time at which OpenCode pruned a result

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
      if (!state.compacting) await prepare(state, messages);
      else if (state.compacting.isVerbatim) messages.length = 0;
    },

    // OpenCode always asks the model for a summary. If none is needed, the request is made empty,
    // and the part that would hide the earlier messages is deleted.
    "experimental.session.compacting": async ({ sessionID }, output) => {
      const state = await opened(sessionID);
      state.compacting = state.summary = {};
      const messages = await messagesOf(sessionID);
      const at = messages.findLastIndex(({ parts }) => parts.some(isCompaction));
      const [part] = messages[at].parts.filter(isCompaction);
      const history = await historyOf(messages.slice(0, at));
      const answer = await state.conversation.compact(history, part.auto ? "auto" : "manual");
      if (answer.outcome === "folded" || answer.outcome === "skipped") {
        await client._client.delete({ url: urlOf(part), throwOnError: true });
        const isFinished = messages[at - 1].info.finish === "stop";
        Object.assign(state.summary, { isVerbatim: true, isFinished, line: `jevfold: ${answer.line}` });
        output.prompt = "Reply with OK.";
        await markCleared(messages, answer.cleared);
      } else {
        state.summary.isArchived = answer.isArchived;
        tell(state, answer.line, "warning");
      }
    },

    "chat.params": ({ sessionID, agent }) => {
      if (agent === "compaction") sessions.get(sessionID).compacting = undefined;
    },

    "experimental.text.complete": ({ sessionID }, output) => {
      const { summary } = sessions.get(sessionID);
      if (summary?.isVerbatim) output.text = summary.line;
      else if (summary?.isArchived) output.text += `\n\n${SUMMARY_NOTE}`;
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
      const state = await opened(sessionID);
      const { conversation } = state;
      const messages = await messagesOf(sessionID);
      if (state.sent.length === 0) state.sent = messages;
      const history = await historyOf(messages);
      const undo = async () => (await conversation.ask({ op: "undo", ...history })).text;
      const text = await conversation.command(args, history, undo);
      await client.session.prompt({ path: { id: sessionID }, body: { noReply: true, parts: [{ type: "text", text, ignored: true }] } });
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

  async function prepare(state, messages) {
    const { conversation } = state;
    const started = Date.now();
    Object.assign(state, { summary: undefined, sent: messages });
    let answer;
    try {
      const asked = { op: "prepare", ...(await historyOf(messages)), isAutomatic: compaction.auto !== false };
      answer = await conversation.ask(asked, conversation.settings.timeout_seconds);
      state.fault = undefined;
    } catch (error) {
      const line = `Folding failed: ${error.message}. The request goes on without it.`;
      if (state.fault !== line) tell(state, conversation.noted({ outcome: "failed", line }, "auto", started).line, "warning");
      state.fault = line;
      return;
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
    const { providerID, modelID = "" } = messages.findLast(({ info }) => info.role === "user")?.info.model ?? {};
    providers ??= (await client.config.providers()).data.providers;
    const limit = providers.find(({ id }) => id === providerID)?.models[modelID]?.limit ?? {};
    return { messages: messages.map(slim), model: modelID, limit, reserved: compaction.reserved };
  }

  async function messagesOf(id) {
    return (await client.session.messages({ path: { id }, throwOnError: true })).data;
  }

  function tell({ isSubagent }, line, variant) {
    const message = isSubagent ? `In a subagent: ${line}` : line;
    client.tui.showToast({ body: { title: "jevfold", message, variant, duration: 8000 } }).catch(() => {});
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
const isCompaction = (part) => part.type === "compaction";
const urlOf = ({ sessionID, messageID, id }) => `/session/${sessionID}/message/${messageID}/part/${id}`;
