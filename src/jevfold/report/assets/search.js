// Finding a phrase, and whether the model will still see each hit.

// Between words: any white space, and the line numbers of a file that was read.
const WORD_GAP = String.raw`\s+(?:\d{1,7}[→\t]\s*){0,9}`;

/** Null for an empty query. A search box turns pasted line breaks into spaces. */
function patternFor(query) {
  const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const spellings = (word) => new Set([word, word.normalize("NFC"), word.normalize("NFD")]);
  const words = query.split(/\s+/).filter(Boolean);
  const parts = words.map((word) => `(?:${[...spellings(word)].map(escaped).join("|")})`);
  return words.length ? new RegExp(parts.join(WORD_GAP), "gi") : null;
}

/**
 * `kept` holds the ranges of the text that the model will see; null means all of it.
 * A hit `stays` if all of it does.
 */
function hitsIn(text, pattern, kept = null) {
  const hits = [];
  if (!pattern || !text) return hits;
  pattern.lastIndex = 0;
  for (let found; (found = pattern.exec(text));) {
    const [start, end] = [found.index, pattern.lastIndex];
    hits.push({ start, end, stays: !kept || isCovered(text, start, end, kept) });
  }
  return hits;
}

function isCovered(text, start, end, kept) {
  let at = indexAt(kept, start);
  if (!kept.length || kept[at].start > start) return false;
  // Only blank lines may lie between the ranges that a hit runs through.
  for (; kept[at].end < end; at++) {
    const next = kept[at + 1];
    if (!next || next.start >= end || text.slice(kept[at].end, next.start).trim()) return false;
  }
  return true;
}

/** The hits in each of a unit's originals, and in each text that the model sees of it. */
function hitsOf(unit, pattern) {
  if (unit.hits?.pattern === pattern) return unit.hits; // they are counted first, then shown
  const originals = unit.originals.map(({ text, kept }) => hitsIn(text, pattern, kept));
  const seen = unit.seen.map(({ text }) => hitsIn(text, pattern));
  // What the model sees may hold the phrase though no kept stretch does: in a marker, say.
  // The line that counts a unit counts many, and is none of its own.
  const areOwn = !unit.isOnlyCounted && !originals.some((hits) => hits.some((hit) => hit.stays));
  unit.hits = { pattern, originals, seen, counted: [...originals, ...(areOwn ? seen : [])] };
  return unit.hits;
}

/** How many hits stay and leave, or null for none. A whole id counts as one hit. */
function tally(unit, pattern, query) {
  if (unit.isOnlyCounted && unit.action === "keep") return null; // an earlier log holds its hits
  const counts = { stay: 0, leave: 0 };
  for (const hits of hitsOf(unit, pattern).counted) {
    for (const hit of hits) counts[hit.stays ? "stay" : "leave"]++;
  }
  if (counts.stay || counts.leave) return counts;
  if (query === unit.callId && unit.isInPlace) return { stay: 1, leave: 0 };
  const isNamed = query === unit.callId || unit.originals.some(({ id }) => id === query);
  return isNamed ? { stay: 0, leave: 1 } : null;
}

/** "2 stay", "1 leaves": elements in the colours of the key. */
function tallyWords({ stay, leave }) {
  const words = (count, verb) => `${figure(count)} ${verb}${count === 1 ? "s" : ""}`;
  return [
    stay && make("span.fate.stays", words(stay, "stay")),
    leave && make("span.fate.leaves", words(leave, "leave")),
  ];
}

/** For the whole conversation, whatever the filters. */
function showVerdict(tallies, isInOutput) {
  const all = { stay: 0, leave: 0 };
  for (const { stay, leave } of tallies)
    [all.stay, all.leave] = [all.stay + stay, all.leave + leave];
  const isSeen = all.stay || isInOutput;
  const words = isSeen
    ? `The model will still see it${all.stay ? "" : ", though only in a log's own words"}.`
    : all.leave
      ? "The model will no longer see it, unless it recalls it."
      : "It is nowhere in the conversation.";
  fill(byId("verdict"), make("b", words), ...tallyWords(all));
}
