// One text, line by line, with its kept passages and search hits marked.
// It is cut into blocks that are built when they come near the eye, so its size costs little.

const LINE_HEIGHT = 18;
const BLOCK_LINES = 80;
const BLOCK_CHARACTERS = 8000;
const OWN_GUTTER = /^ *(\d{1,7})[→\t]/;
const MARKER_LINE = /^(» .*|\[(jevfold .*|(\S+ )?\d+(-\d+| part)?)\])$/;

/** The [start, end) offsets of the passages of an original that stay. */
function keptRanges({ text, firstLine, whole, kept }) {
  if (whole) return [[0, text.length]];
  let [line, lineStart, reached] = [firstLine, 0, 0];
  const startOf = (wanted) => {
    for (; line < wanted; line++) lineStart = lineEnd(text, lineStart) + 1;
    return lineStart;
  };
  return kept.map(([first, last, stretch]) => {
    const from = Math.max(startOf(first), reached);
    const start = stretch === null ? from : Math.max(text.indexOf(stretch, from), from);
    reached = stretch === null ? lineEnd(text, startOf(last)) : start + stretch.length;
    return [start, reached];
  });
}

function lineEnd(text, from) {
  const end = text.indexOf("\n", from);
  return end < 0 ? text.length : end;
}

class TextView {
  #blocks = [];

  /**
   * `kept` holds ranges to mark, and all else is dimmed; null marks and dims nothing.
   * `firstLine` is null for no line numbers. `hasMarkers` says that jevfold wrote some lines.
   */
  constructor(
    text,
    watcher,
    { kept = null, firstLine = null, hasMarkers = false, pattern = null },
  ) {
    Object.assign(this, { text, kept, hasMarkers, pattern });
    this.element = make("div.text");
    this.hasOwnGutter = firstLine !== null && OWN_GUTTER.test(text);
    let line = firstLine ?? 1;
    for (let start = 0; start < text.length;) {
      const block = { start, line, element: this.element.appendChild(make("div")) };
      [block.end, line] = this.#endOfBlock(start, line);
      const height = Math.max(line - block.line, (block.end - start) / 80) * LINE_HEIGHT;
      block.element.style.height = `${height}px`;
      watcher.watch(block.element, () => this.#build(block));
      this.#blocks.push(block);
      start = block.end;
    }
    this.lineCount = line - (firstLine ?? 1);
    if (firstLine !== null && this.lineCount > 1) {
      const lastOwn = this.hasOwnGutter ? Number(OWN_GUTTER.exec(text)[1]) + this.lineCount : 0;
      this.element.classList.add("numbered");
      this.element.style.setProperty("--digits", String(Math.max(line, lastOwn, 100)).length);
    } else {
      this.hasOwnGutter = false;
    }
    if (this.#blocks.length) this.#build(this.#blocks[0]);
  }

  /** The offsets worth a visit: the hits of a search, or without one the kept passages. */
  stops() {
    if (!this.pattern) return (this.kept ?? []).map(([start]) => start);
    return Array.from(this.text.matchAll(this.pattern), (hit) => hit.index);
  }

  /** The element that shows this offset. */
  elementAt(offset) {
    const at = lastAtMost(this.#blocks.length, (index) => this.#blocks[index].start, offset);
    // Its neighbours are built too, or their true heights would move it out of sight.
    for (const block of this.#blocks.slice(Math.max(at - 1, 0), at + 2)) this.#build(block);
    const { anchors } = this.#blocks[at];
    return anchors[lastAtMost(anchors.length, (index) => anchors[index].start, offset)].element;
  }

  /** A block ends after a line, or inside a huge one, but never inside a character. */
  #endOfBlock(start, firstLine) {
    const window = this.text.slice(start, start + BLOCK_CHARACTERS);
    const isLast = start + window.length === this.text.length;
    let [end, line] = [0, firstLine];
    while (line - firstLine < BLOCK_LINES && end < window.length) {
      const next = lineEnd(window, end) + 1;
      if (next > window.length && !isLast) break;
      [end, line] = [next, line + 1];
    }
    end ||= window.length - /[\ud800-\udbff]$/.test(window);
    return [start + Math.min(end, window.length), line];
  }

  #build(block) {
    if (block.anchors) return;
    block.anchors = [];
    const { start: first, end: last } = block;
    block.kept = this.kept?.filter(([from, to]) => from <= last && to >= first);
    let [start, number] = [first, block.line];
    for (const line of this.text.slice(first, last).replace(/\n$/, "").split("\n")) {
      const beginsLine = start === 0 || this.text[start - 1] === "\n";
      const gutter = this.hasOwnGutter && beginsLine ? OWN_GUTTER.exec(line) : null;
      const row = make("div.line");
      row.dataset.number = gutter?.[1] ?? (beginsLine && !this.hasOwnGutter ? number : "");
      if (this.hasMarkers && MARKER_LINE.test(line)) row.classList.add("marker");
      block.anchors.push({ start, element: row });
      const end = start + line.length - line.endsWith("\r");
      this.#fillRow(row, start + (gutter?.[0].length ?? 0), end, block);
      block.element.append(row);
      [start, number] = [start + line.length + 1, number + 1];
    }
    block.element.style.height = "";
  }

  #fillRow(row, start, end, { kept, anchors }) {
    const isKept = kept?.some(([from, to]) => from <= start && end <= to);
    if (kept) row.classList.add(isKept ? "kept" : "gone");
    const stretches = isKept ? [] : (kept ?? []).filter(([from, to]) => from < end && to > start);
    const found = (pattern) =>
      Array.from(this.text.slice(start, end).matchAll(pattern), ({ 0: text, index }) => [
        start + index,
        start + index + text.length,
      ]);
    const layers = [
      ["span.control", found(CONTROL)],
      ["mark", this.pattern ? found(this.pattern) : []],
      ["span.kept", stretches],
    ];
    const edges = layers.flatMap(([, ranges]) => ranges.flat()).map((at) => clamp(at, start, end));
    const cuts = [...new Set([start, end, ...edges])].sort((a, b) => a - b);
    for (const [at, from] of cuts.slice(0, -1).entries()) {
      let node = printable(this.text.slice(from, cuts[at + 1]));
      for (const [selector, ranges] of layers) {
        const range = ranges[lastAtMost(ranges.length, (index) => ranges[index][0], from)];
        if (range && range[0] <= from && from < range[1]) node = make(selector, node);
      }
      if (typeof node !== "string") anchors.push({ start: from, element: node });
      row.append(node);
    }
  }
}

/** Calls back when an element of a scrolling pane comes near the eye. */
class Watcher {
  #callbacks = new WeakMap();

  constructor(root) {
    const notice = (entries) => {
      for (const entry of entries) if (entry.isIntersecting) this.#callbacks.get(entry.target)();
    };
    this.observer = new IntersectionObserver(notice, { root, rootMargin: "600px" });
  }

  watch(element, callback) {
    this.#callbacks.set(element, callback);
    this.observer.observe(element);
  }
}
