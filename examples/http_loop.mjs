// An agent loop in Node 18 or later, with no dependency. The model and its tool are stand-ins.
//
//     jevfold serve &
//     node examples/http_loop.mjs

const server = process.env.JEVFOLD_URL ?? "http://127.0.0.1:3456";
const headers = { authorization: `Bearer ${process.env.JEVFOLD_TOKEN ?? ""}` };
const conversation = `orders-${process.pid}-${Date.now()}`;

// Every route is safe to repeat, so a busy or restarting server only costs a wait.
async function jevfold(path, body, tries = 5) {
  const request = body ? { method: "POST", body: JSON.stringify(body), headers } : { headers };
  const response = await fetch(server + path, request);
  if (response.ok) return response.json();
  if (tries === 1 || ![429, 502, 503].includes(response.status)) {
    throw new Error(`${path}: ${response.status} ${await response.text()}`);
  }
  await new Promise((wake) => setTimeout(wake, 1000 * (response.headers.get("retry-after") ?? 1)));
  return jevfold(path, body, tries - 1);
}

// Stands for a call of Anthropic's Messages API with these messages and tools.
function model(messages, [recall]) {
  const newest = JSON.stringify(messages.at(-1).content);
  const call = (name, input) => [{ type: "tool_use", id: `call_${history.length}`, name, input }];
  const day = newest.match(/log of day (\d+)/)?.[1];
  if (day) return call("read_log", { day: Number(day) });
  if (newest.includes("Which host")) return call(recall.name, { query: "order 1150" });
  const found = newest.includes("id ") && newest.match(/order 1150 was taken by host \w+/);
  return [{ type: "text", text: found ? `From the archive: ${found[0]}.` : "I have read it." }];
}

function readLog({ id, input }) {
  const orders = Array.from({ length: 300 }, (_, n) => input.day * 1000 + n);
  const lines = orders.map((order) => `order ${order} was taken by host web${order % 7}`);
  return { type: "tool_result", tool_use_id: id, content: lines.join("\n") };
}

const tools = [await jevfold("/recall-tool?api=anthropic")];
const prompts = [1, 2, 3, 4, 5, 6, 7, 8].map((day) => `Read the log of day ${day}.`);
const history = [];
for (let content of [...prompts, "Which host took order 1150?"]) {
  while (content.length) {
    history.push({ role: "user", content });
    const asked = { conversation, history, window_tokens: 24000 };
    const { messages, compaction } = await jevfold("/prepare", asked);
    if (compaction) {
      console.log(`Compacted ${compaction.tokens_before} tokens to ${compaction.tokens_after}.`);
    }
    const reply = model(messages, tools);
    history.push({ role: "assistant", content: reply });
    content = [];
    for (const call of reply.filter((block) => block.type === "tool_use")) {
      const { result } = await jevfold("/answer", { conversation, call });
      content.push(result ?? readLog(call));
    }
  }
}
console.log(history.at(-1).content[0].text);
await jevfold("/forget", { conversation });
