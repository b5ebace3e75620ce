// Starts a compaction before the context is full, when jevfold says that one is due.
//
// The terminal runs `/compact` while nobody waits. A program would take that command's result for
// the answer to its next prompt, and no command can run inside a turn. So there the client's own
// threshold is lowered for a moment, and it compacts just before its next request.

import { mayBeSet } from "./early.js";

const CACHE_SECONDS = { "5m": 300, "1h": 3600 };
const LARGE_TOKENS = 150_000;
const LONGEST_WAIT_MS = 15_000; // a timer stands still while the machine sleeps

let lowered; // holds the user's own override, while ours is in its place
let firstLook;

/** `client` is `paceHostOf($)`, and `state` belongs to the conversation. */
export function noteResume(client, state, event) {
  const idle = event.seconds_since_last_response;
  if (idle === undefined) return;
  const isShort = event.prompt_cache_likely_expired && idle < CACHE_SECONDS["1h"];
  state.cache = { usedAt: Date.now() - idle * 1000, seconds: CACHE_SECONDS[isShort ? "5m" : "1h"] };
  state.tokensAtResume = event.context_tokens;
  wait(client, state, state.cache.seconds - idle);
}

export function noteTurn(state) {
  state.isWorking = true;
  state.timer?.cancel();
}

export function noteResponse(state) {
  state.cache = { ...state.cache, usedAt: Date.now() };
  state.tokensAtResume = undefined;
}

export async function afterTurn(client, state, isAborted) {
  state.isWorking = false;
  await raiseThreshold(client);
  if (isAborted) wait(client, state, await secondsLeft(client, state));
  else await betweenTurns(client, state);
}

export async function beforeRequest(client, state, isMidTurn) {
  if (state.early || lowered || !(await due(client, state, isMidTurn)).isPaced) return;
  lowered = { own: await client.override(), isMidTurn };
  await client.setOverride("1");
}

/** Returns what `beforeRequest` knew, if it had lowered the threshold. */
export async function raiseThreshold(client) {
  const was = lowered;
  lowered = undefined;
  if (was) await client.setOverride(was.own);
  return was;
}

export async function timing(client, state) {
  const { expiresAt, ttl } = (await client.figures()).promptCache ?? {};
  const cacheSeconds = CACHE_SECONDS[ttl] ?? state.cache?.seconds;
  const usedAt = expiresAt ? expiresAt - cacheSeconds * 1000 : state.cache?.usedAt;
  return usedAt ? { cacheSeconds, idleSeconds: Math.max(0, Date.now() - usedAt) / 1000 } : {};
}

async function secondsLeft(client, state) {
  const { cacheSeconds, idleSeconds } = await timing(client, state);
  return cacheSeconds - idleSeconds;
}

// While the cache is warm and the context is not large, only a setting can make one due. So most
// turns start no process.
async function due(client, state, isMidTurn) {
  if (state.hasFailed) return {}; // or each request could wait for the same fault
  const left = await secondsLeft(client, state);
  await (firstLook ??= mayBeSet(client).then((may) => may && client.readSettings()).catch(() => {}));
  if (!(left <= 0 || (await client.figures()).context.tokens >= LARGE_TOKENS)) {
    const { isEager, compact_at_percent } = client.settingsInForce();
    if (!isEager && !(compact_at_percent > 0 && !state.isWorking)) return { secondsLeft: left };
  }
  const usage = await client.usage();
  usage.tokens ??= state.tokensAtResume; // the client has no count of its own before a response
  const answer = await client.askIfDue({ ...(await timing(client, state)), usage, isMidTurn }).catch(() => {});
  state.hasFailed = !answer;
  return answer ?? {};
}

async function betweenTurns(client, state) {
  const answer = await due(client, state, false);
  if (state.isWorking || state.early) return;
  if (!answer.isDue) return answer.secondsLeft > 0 && wait(client, state, answer.secondsLeft);
  const isUsersTrigger = !answer.isPaced && client.settingsInForce().compact_at_percent > 0;
  if (!(isUsersTrigger || client.isTerminal())) return;
  state.early = true;
  client.after(0, () => client.runCompact().finally(() => (state.early = false)));
}

function wait(client, state, seconds) {
  state.timer?.cancel();
  if (!client.isTerminal() || Number.isNaN(seconds)) return;
  const until = Date.now() + seconds * 1000;
  state.timer = client.after(Math.min(Math.max(0, seconds * 1000), LONGEST_WAIT_MS), () => {
    if (!client.isCurrent(state)) return;
    if (Date.now() < until) wait(client, state, (until - Date.now()) / 1000);
    else betweenTurns(client, state).catch(() => {});
  });
}
