// The jevfold process: started on first use, then kept, so that later answers take milliseconds.
// Requests and replies are lines of JSON, one exchange at a time.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";

const PROTOCOL = 1;

export const binding = JSON.parse(readFileSync(new URL("binding.json", import.meta.url), "utf8"));

let child;
let queue = Promise.resolve();
let serial = 0;

export function ask(request, seconds) {
  const line = `${JSON.stringify({ ...request, host: binding.host, id: ++serial, protocol: PROTOCOL })}\n`;
  const answer = queue.then(() => exchange(line, seconds));
  queue = answer.catch(() => {});
  return answer;
}

export function stop() {
  child?.stdin.end();
  child = undefined;
}

async function exchange(line, seconds) {
  const current = (child ??= start());
  let timer;
  const reply = await new Promise((resolve, reject) => {
    current.pending = { resolve, reject };
    timer = setTimeout(() => {
      fail(current, `no answer within ${seconds} s`);
      current.kill("SIGKILL");
    }, seconds * 1000);
    current.stdin.write(line);
  }).finally(() => clearTimeout(timer));
  const answer = JSON.parse(reply);
  if (answer.error) throw new Error(answer.error);
  return answer;
}

// Nothing may be imported from the project's folder, or through PYTHONPATH.
function start() {
  const { python, host } = binding;
  const started = spawn(python, ["-E", "-P", "-m", "jevfold", "hook"], { cwd: dirname(python), windowsHide: true });
  let errors = "";
  started.stderr?.on("data", (data) => (errors = (errors + data).slice(-2000)));
  started.stdin?.on("error", () => {}); // if the process has gone, its end tells why
  started.on("error", (error) => {
    fail(started, `${python} did not start (${error.code}); run \`jevfold install ${host}\` again`);
  });
  started.on("close", (code, signal) => {
    fail(started, `its process ended with ${signal ?? `code ${code}`} ${errors.trim().split("\n").at(-1)}`.trim());
  });
  createInterface(started.stdout).on("line", (line) => line.startsWith("{") && started.pending.resolve(line));
  // Only the timer of an open request keeps the agent alive. The process ends with its input.
  for (const handle of [started, ...started.stdio]) handle?.unref?.();
  return started;
}

function fail(failed, message) {
  if (child === failed) child = undefined;
  failed.pending?.reject(new Error(message));
}
