// The jevfold process: started on first use, then kept, so that later answers take milliseconds.
// Requests and replies are lines of JSON, one exchange at a time.

import { launch } from "./launch.js";

const PROTOCOL = 1;
const PIECE_CHARACTERS = 1_000_000; // the client sends at most 4 MiB at once

let child;
let queue = Promise.resolve();
let waiting = 0;
let serial = 0;

export function ask(host, request, seconds) {
  const answer = queue.then(() => exchange(host, request, seconds)).finally(() => waiting--);
  waiting++;
  queue = answer.catch(() => {});
  return answer;
}

export const isBusy = () => waiting > 0;

async function exchange(host, request, seconds) {
  const wasRunning = child !== undefined;
  const current = (child ??= await start(host));
  let isLate = false;
  const timer = host.after(seconds * 1000, () => {
    isLate = true;
    stop(host, current);
  });
  let reply;
  try {
    const id = ++serial;
    await send(host, current, `${JSON.stringify({ ...request, id, protocol: PROTOCOL })}\n`);
    while (reply?.id !== id) reply = await receive(host, current);
  } catch (error) {
    await stop(host, current);
    if (isLate) throw new Error(`no answer within ${seconds} s`);
    if (!wasRunning) throw error;
  } finally {
    timer.cancel();
  }
  if (child !== current) return exchange(host, request, seconds); // it had died while idle
  if (reply.error) throw new Error(reply.error);
  return reply;
}

async function start(host) {
  const how = await launch(host);
  try {
    return { token: (await host.open(how)).token, output: "", errors: "" };
  } catch (error) {
    throw new Error(`${how.argv[0]} did not start (${error.message}); run \`jevfold install\` again`);
  }
}

async function stop(host, current) {
  if (child === current) child = undefined;
  await host.close(current.token).catch(() => {});
}

async function send(host, { token }, text) {
  for (let at = 0, end; at < text.length; at = end) {
    end = at + PIECE_CHARACTERS;
    if (text.codePointAt(end - 1) > 0xffff) end++;
    // If the process has gone, reading tells why.
    if (!(await host.send(token, text.slice(at, end)).then(() => true, () => false))) return;
  }
}

async function receive(host, current) {
  while (!current.output.includes("\n")) {
    const { exit, stream, text } = await host.next(current.token);
    if (exit) {
      const lastWords = current.errors.trim().split("\n").at(-1);
      throw new Error(`its process ended with ${exit.signal ?? `code ${exit.code}`} ${lastWords}`.trim());
    }
    if (stream === "stdout") current.output += text;
    else current.errors = (current.errors + text).slice(-2000);
  }
  const end = current.output.indexOf("\n");
  const line = current.output.slice(0, end);
  current.output = current.output.slice(end + 1);
  return line.startsWith("{") ? JSON.parse(line) : undefined;
}
