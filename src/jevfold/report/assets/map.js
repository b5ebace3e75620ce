// The map: one ribbon, wrapped like a line of text, on which each unit is as long as its tokens.
// Before and after share one scale, so the room that is freed shows as empty track.

const MAP_COLOURS = ["keep", "fold", "drop", "inset", "ink", "soft"];
// The gap above each row holds the prompts' marks and, on a map of few rows, labels.
const MAP_LABELLED = { mostRows: 5, rowHeight: 18, gap: 19 };
const MAP_DENSE = { mostRows: 9, rowHeight: 14, gap: 9 };
const MAP_WINDOW_SHARE = 0.145; // of the window's height, so that the texts below are in sight
const MAP_LEAST_LENGTH = 3;
const MAP_MOVE_MS = 650;

class ConversationMap {
  #canvas = byId("map");
  #pen = this.#canvas.getContext("2d");
  #progress = 0; // from 0, before, to 1, after
  #starts = [];
  #matching = null;
  #selected = null;
  #frame = 0;

  constructor(units, choose) {
    this.units = units;
    this.stripes = units.map(keptShares);
    this.#canvas.addEventListener("click", (event) => {
      const unit = this.#unitAt(event);
      if (unit) choose(unit);
    });
    this.#canvas.addEventListener("pointermove", (event) => this.#showTip(event));
    this.#canvas.addEventListener("pointerleave", () => (byId("tip").hidden = true));
    this.refresh();
    addEventListener("resize", () => this.refresh());
  }

  /** After a change of size or theme. */
  refresh() {
    const canvas = this.#canvas;
    // A canvas cannot read a custom property, so each is resolved through a real one.
    this.colours = {};
    for (const name of MAP_COLOURS) {
      canvas.style.color = `var(--${name})`;
      this.colours[name] = getComputedStyle(canvas).color;
    }
    this.font = `500 11px ${getComputedStyle(canvas).fontFamily}`;
    this.width = canvas.clientWidth;
    const wanted = Math.ceil(Math.sqrt((this.units.length * 150) / this.width));
    const most = (kind) => {
      const fitting = Math.floor((MAP_WINDOW_SHARE * innerHeight) / (kind.rowHeight + kind.gap));
      return clamp(fitting, 3, kind.mostRows);
    };
    this.isLabelled = wanted <= most(MAP_LABELLED);
    this.rows = clamp(wanted, 3, most(MAP_DENSE));
    ({ rowHeight: this.rowHeight, gap: this.gap } = this.isLabelled ? MAP_LABELLED : MAP_DENSE);
    this.height = this.rows * (this.rowHeight + this.gap) + 2;
    canvas.style.height = `${this.height}px`;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    this.#pen.scale(devicePixelRatio, devicePixelRatio);
    this.#draw();
  }

  /** `matching` is a set of units, or null for all. */
  mark(matching, selected) {
    [this.#matching, this.#selected] = [matching, selected];
    this.#draw();
  }

  moveTo(moment) {
    const [from, to, start] = [this.#progress, moment === "after" ? 1 : 0, performance.now()];
    const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
    const step = () => {
      const time = isStill ? 1 : Math.min((performance.now() - start) / MAP_MOVE_MS, 1);
      this.#progress = from + (to - from) * time * time * (3 - 2 * time);
      this.#draw();
      if (time < 1) this.#frame = requestAnimationFrame(step);
    };
    cancelAnimationFrame(this.#frame);
    step();
  }

  /** Every unit gets a sliver, so that a short prompt can be seen. Together they take little. */
  #layOut() {
    const { units } = this;
    const length = this.rows * this.width;
    const sliver = Math.min(MAP_LEAST_LENGTH, (0.03 * length) / units.length);
    const sum = (key) => units.reduce((total, unit) => total + unit[key], 0);
    const scale = (length - sliver * units.length) / Math.max(sum("before"), sum("after"), 1);
    const lengthOf = (tokens) => (tokens ? sliver + tokens * scale : 0);
    let end = 0;
    const ends = units.map(({ before, after }) => {
      return (end += lengthOf(before) * (1 - this.#progress) + lengthOf(after) * this.#progress);
    });
    this.#starts = [0, ...ends];
  }

  #draw() {
    const [pen, colours] = [this.#pen, this.colours];
    this.#layOut();
    pen.clearRect(0, 0, this.width, this.height);
    this.#paint(this.#starts.at(-1), this.rows * this.width, colours.inset, 4);
    for (const unit of this.units) {
      pen.globalAlpha = !this.#matching || this.#matching.has(unit) ? 1 : 0.16;
      this.#drawUnit(unit, ...this.#extent(unit));
    }
    pen.globalAlpha = 1;
    if (!this.#selected) return;
    const [start, end] = this.#extent(this.#selected);
    pen.strokeStyle = colours.ink;
    pen.lineWidth = 2;
    for (const { x, y, width } of this.#boxes(start, end)) {
      const [left, right] = [Math.max(x - 1, 1), Math.min(x + width + 1, this.width - 1)];
      pen.beginPath();
      pen.roundRect(left, y - 1, right - left, this.rowHeight + 2, 4);
      pen.stroke();
    }
  }

  #drawUnit(unit, start, end) {
    const [pen, colours, length] = [this.#pen, this.colours, end - start];
    const radius = length > 8 ? this.rowHeight / 7 : 0;
    if (unit.action === "fold") {
      this.#paint(start, end, colours.fold, radius);
      // Passages lie where they are in the original, and close up as the map moves to "after".
      const stripes = this.stripes[unit.number];
      const kept = stripes.reduce((total, [from, to]) => total + to - from, 0);
      let closed = 0;
      const place = (before, after) =>
        start + length * (before + (after - before) * this.#progress);
      for (const [from, to] of stripes) {
        const left = place(from, closed / kept);
        const right = place(to, (closed += to - from) / kept);
        this.#paint(left, Math.min(Math.max(right, left + 1), end), colours.keep, radius / 2);
      }
    } else {
      this.#paint(start, end, colours[unit.action], radius);
    }
    if (this.isLabelled && length > 40) this.#label(unit, start, end);
    if (unit.kind === "typed" && length) {
      const [{ x, y, width }] = this.#boxes(start, end);
      const middle = clamp(x + Math.min(width, 8) / 2, 4, this.width - 4);
      pen.fillStyle = colours.ink;
      pen.fill(new Path2D(`M${middle - 3.5} ${y - 6.5}h7l-3.5 4.5z`));
    }
  }

  #label(unit, start, end) {
    const { x, y, width } = this.#boxes(start, end).reduce((a, b) => (b.width > a.width ? b : a));
    const pen = this.#pen;
    pen.font = this.font;
    const file = unit.gist.includes(" ") ? "" : unit.gist.split(/[/\\]/).at(-1);
    const labels = unit.tool
      ? [unit.gist, file].filter(Boolean).map((g) => `${unit.name} ${g}`)
      : [];
    const fits = (text) => pen.measureText(text).width < width - 12;
    const label = [...labels, unit.name].map(printable).find(fits);
    pen.fillStyle = unit === this.#selected ? this.colours.ink : this.colours.soft;
    if (label) pen.fillText(label, x + (unit.kind === "typed" ? 11 : 3), y - 5);
  }

  /** Where the unit is painted, which leaves a gap before the next one if there is room. */
  #extent({ number }) {
    const [start, end] = [this.#starts[number], this.#starts[number + 1]];
    return [start, end - Math.min((end - start) / 6, this.isLabelled ? 3 : 1.5)];
  }

  /** A stretch of the ribbon as one box for each row that it touches. */
  #boxes(start, end) {
    const boxes = [];
    for (let row = Math.floor(start / this.width); row * this.width < end; row++) {
      const x = Math.max(start - row * this.width, 0);
      const width = Math.min(end - row * this.width, this.width) - x;
      boxes.push({ x, y: this.gap + row * (this.rowHeight + this.gap), width });
    }
    return boxes;
  }

  #paint(start, end, colour, radius) {
    const pen = this.#pen;
    pen.fillStyle = colour;
    for (const { x, y, width } of this.#boxes(start, end)) {
      if (radius && width > 4) {
        pen.beginPath();
        pen.roundRect(x, y, width, this.rowHeight, radius);
        pen.fill();
      } else {
        pen.fillRect(x, y, width, this.rowHeight);
      }
    }
  }

  #unitAt({ offsetX, offsetY }) {
    const row = Math.floor(offsetY / (this.rowHeight + this.gap));
    const place = row * this.width + offsetX;
    return this.units[lastAtMost(this.#starts.length, (at) => this.#starts[at], place)];
  }

  #showTip(event) {
    const [tip, canvas] = [byId("tip"), this.#canvas];
    const unit = event.pointerType === "mouse" && this.#unitAt(event);
    tip.hidden = !unit;
    canvas.style.cursor = unit ? "pointer" : "";
    if (!unit) return;
    const sizes = `${ACTIONS[unit.action]}: ${figure(unit.before)} → ${counted(unit.after, "token")}`;
    fill(tip, make("b", unit.name), ` ${unit.gist}`, make("br"), sizes);
    const left = clamp(event.offsetX - tip.offsetWidth / 2, 0, this.width - tip.offsetWidth);
    tip.style.left = `${canvas.offsetLeft + left}px`;
    tip.style.top = `${canvas.offsetTop + event.offsetY + 20}px`;
  }
}

/** The stretches of a folded unit that stay, as shares of its length. */
function keptShares(unit) {
  if (unit.action !== "fold") return [];
  const total = unit.originals.reduce((sum, { text }) => sum + text.length, 0);
  const shares = [];
  let offset = 0;
  for (const original of unit.originals) {
    for (const { start: from, end: to } of original.kept) {
      if (to > from) shares.push([(offset + from) / total, (offset + to) / total]);
    }
    offset += original.text.length;
  }
  return shares;
}
