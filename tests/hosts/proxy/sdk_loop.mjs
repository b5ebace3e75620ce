// An agent loop on an official Node SDK: node sdk_loop.mjs URL API whole|streamed PROMPTS
// Its one tool reads a file. It prints the text of each turn.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url); // unlike import, it looks in NODE_PATH
const [url, api, how, prompts] = process.argv.slice(2);
const options = { apiKey: "sk-dummy-node", maxRetries: 0 };
const anthropic = new (require("@anthropic-ai/sdk").Anthropic)({ ...options, baseURL: url });
const openai = new (require("openai").OpenAI)({ ...options, baseURL: `${url}/v1` });
const schema = { type: "object", properties: { file_path: { type: "string" } } };
const streams = how === "streamed";
const history = [];

const read = (input) => readFileSync(input.file_path, "utf8");

// Each returns the reply's text and the messages that answer its calls.
const ask = {
  async messages() {
    const tools = [{ name: "Read", input_schema: schema }];
    const request = { model: "claude-opus-5-6", max_tokens: 100, tools, messages: history };
    const { messages } = anthropic;
    const { content } = await (streams ? messages.stream(request).finalMessage() : messages.create(request));
    history.push({ role: "assistant", content });
    const results = content
      .filter((block) => block.type === "tool_use")
      .map((call) => ({ type: "tool_result", tool_use_id: call.id, content: read(call.input) }));
    const text = content.map((block) => block.text ?? "").join("");
    return [text, results.length ? [{ role: "user", content: results }] : []];
  },
  async chat() {
    const tools = [{ type: "function", function: { name: "Read", parameters: schema } }];
    const request = { model: "gpt-5.5", tools, messages: history };
    const { completions } = openai.chat;
    const reply = await (streams ? completions.stream(request).finalChatCompletion() : completions.create(request));
    const { message } = reply.choices[0];
    history.push(message);
    const answer = (call) => ({ role: "tool", tool_call_id: call.id, content: read(JSON.parse(call.function.arguments)) });
    return [message.content ?? "", (message.tool_calls ?? []).map(answer)];
  },
  async responses() {
    const request = { model: "gpt-5.5", tools: [{ type: "function", name: "Read", parameters: schema }], input: history };
    const { responses } = openai;
    const { output } = await (streams ? responses.stream(request).finalResponse() : responses.create(request));
    history.push(...output);
    const answer = (call) => ({ type: "function_call_output", call_id: call.call_id, output: read(JSON.parse(call.arguments)) });
    const text = output.flatMap((item) => item.content ?? []).map((part) => part.text).join("");
    return [text, output.filter((item) => item.type === "function_call").map(answer)];
  },
}[api];

for (let turn = 0; turn < Number(prompts); turn++) {
  let [said, next] = ["", [{ role: "user", content: "Go on." }]];
  while (next.length) {
    history.push(...next);
    const [text, results] = await ask();
    [said, next] = [said + text, results];
  }
  console.log(said.replaceAll("\n", ""));
}
