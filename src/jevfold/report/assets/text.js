// One text, line by line, with its kept passages and search hits marked.
// It is cut into blocks that are built when they come near the eye, so its size costs little.

const LINE_HEIGHT = 18;
const BLOCK_LINES = 80;
const BLOCK_CHARACTERS = 8000;
const OWN_GUTTER = /^ *(\d{1,7})[→\t]/;
const MARKER_LINE = /^(» .*|\[(jevfold .*|(\S+ )?\d+(-\d+| part)?)\])$/;

function lineEnd(text, from) {
  const end = text.indexOf("\n", from);
  return end < 0 ? text.length : end;
}

class TextView {
  #blocks = [];

  /**
   * `kept` holds ranges to mark as staying, and all else is dimmed; null marks and dims nothing.
   * `hits` are marked too, and `picked` is one range to point at. Each of `captions` stands above
   * the line of its `start`. `firstLine` is null for no line numbers. `hasMarkers` says that
   * jevfold wrote some lines.
   */
  constructor(
    text,
    watcher,
    { kept = null, hits, picked = {}, captions = [], firstLine = null, hasMarkers = false },
  ) {
    Object.assign(this, { text, kept, hits, picked, captions, hasMarkers });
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

  /** The element that shows this offset. */
  elementAt(offset) {
    const at = indexAt(this.#blocks, offset);
    // Its neighbours are built too, or their true heights would move it out of sight.
    for (const block of this.#blocks.slice(Math.max(at - 1, 0), at + 2)) this.#build(block);
    const { anchors } = this.#blocks[at];
    return anchors[indexAt(anchors, offset)].element;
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
    const captions = this.captions.filter(({ start }) => first <= start && start < last);
    let [start, number] = [first, block.line];
    for (const line of this.text.slice(first, last).replace(/\n$/, "").split("\n")) {
      const beginsLine = start === 0 || this.text[start - 1] === "\n";
      const gutter = this.hasOwnGutter && beginsLine ? OWN_GUTTER.exec(line) : null;
      const row = make("div.line");
      row.dataset.number = gutter?.[1] ?? (beginsLine && !this.hasOwnGutter ? number : "");
      if (this.hasMarkers && MARKER_LINE.test(line)) row.classList.add("marker");
      if (this.picked.start <= start && start < this.picked.end) row.classList.add("picked");
      while (captions[0]?.start <= start + line.length) {
        block.element.append(make("p.caption", ...captions.shift().words()));
      }
      block.anchors.push({ start, element: row });
      const end = start + line.length - line.endsWith("\r");
      this.#fillRow(row, start + (gutter?.[0].length ?? 0), end, block.anchors);
      block.element.append(row);
      [start, number] = [start + line.length + 1, number + 1];
    }
    block.element.style.height = "";
  }

  #fillRow(row, start, end, anchors) {
    const kept = touching(this.kept ?? [], start, end);
    const isKept = kept.some((range) => range.start <= start && end <= range.end);
    if (this.kept) row.classList.add(isKept ? "kept" : "gone");
    const controls = Array.from(this.text.slice(start, end).matchAll(CONTROL), ({ index }) => ({
      start: start + index,
      end: start + index + 1,
    }));
    const mark = (hit, to) =>
      `mark.${hit.stays ? "stays" : "leaves"}${to === hit.end ? ".end" : ""}`;
    const layers = [
      [controls, () => "span.control"],
      [touching(this.hits, start, end), mark],
      [isKept ? [] : kept, () => "span.kept"],
    ];
    const edges = layers.flatMap(([ranges]) => ranges.flatMap((range) => [range.start, range.end]));
    const cuts = [...new Set([start, end, ...edges.map((at) => clamp(at, start, end))])];
    cuts.sort((a, b) => a - b);
    for (const [at, from] of cuts.slice(0, -1).entries()) {
      let node = printable(this.text.slice(from, cuts[at + 1]));
      for (const [ranges, selector] of layers) {
        const range = ranges[indexAt(ranges, from)];
        const isInside = range && range.start <= from && from < range.end;
        if (isInside) node = make(selector(range, cuts[at + 1]), node);
      }
      if (typeof node !== "string") anchors.push({ start: from, element: node });
      row.append(node);
    }
  }
}

/** Of ranges in order, those that reach into or border on this one. */
function touching(ranges, start, end) {
  const near = ranges.slice(indexAt(ranges, start), indexAt(ranges, end) + 1);
  return near.filter((range) => range.start <= end && range.end >= start);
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
