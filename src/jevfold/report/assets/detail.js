// One unit in full: its original beside what the model sees, or its place in the whole output.

const PANES = ["original", "seen", "output"];

class UnitDetail {
  #watchers = Object.fromEntries(PANES.map((pane) => [pane, new Watcher(byId(pane))]));
  #views = {}; // for each pane, one for each of its texts
  #stops = []; // hits or kept passages: `at(index)` gives one's place in each pane
  #stop = 0;
  #shown = {};

  constructor(report) {
    this.command = report.command;
    this.output = joined(report.output);
    fill(byId("output-size"), counted(report.stats.tokens_after, "token"));
    byId("stop-before").addEventListener("click", () => this.visit(-1));
    byId("stop-after").addEventListener("click", () => this.visit(1));
  }

  get isOutput() {
    return byId("detail").dataset.pane === "output";
  }

  /** Between the original and what the model sees, the current hit or passage stays in sight. */
  switchTo(pane) {
    const wasOutput = this.isOutput;
    byId("detail").dataset.pane = pane;
    press(byId("panes"), pane);
    if (wasOutput === this.isOutput) this.visit(0);
    else this.show(this.#shown);
  }

  show({ unit, pattern, query }) {
    this.#shown = { unit, pattern, query };
    for (const pane of PANES) {
      this.#watchers[pane].observer.disconnect();
      fill(byId(pane)).scrollTop = 0;
    }
    [this.#stops, this.#stop] = [[], 0];
    fill(byId("about"), ...(unit ? about(unit, this.command, query) : []));
    fill(byId("original-size"), unit && counted(unit.before, "token"));
    fill(byId("seen-size"), unit && counted(unit.after, "token"));
    if (this.isOutput) this.#showOutput(unit, pattern);
    else if (unit) this.#showUnit(unit, pattern, query);
    this.visit(0);
  }

  /** Scroll to the next (1), the previous (-1) or the current (0) hit or kept passage. */
  visit(step) {
    const count = this.#stops.length;
    byId("stops").hidden = !count;
    if (!count) return;
    this.#stop = (this.#stop + step + count) % count;
    const { isHit, stays, ...places } = this.#stops.at(this.#stop);
    const fate = stays ? "stays" : "leaves";
    const words = `${isHit ? "hit" : "passage"} ${figure(this.#stop + 1)} of ${figure(count)} `;
    fill(byId("stop"), words, isHit && make(`span.fate.${fate}`, fate));
    for (const mark of document.querySelectorAll("mark.current")) mark.classList.remove("current");
    for (const [pane, place] of Object.entries(places)) {
      const view = place && this.#views[pane][place.text];
      if (!view) continue;
      const element = view.elementAt(place.offset);
      if (isHit && (stays || pane === "original"))
        (element.closest("mark") ?? element.querySelector("mark"))?.classList.add("current");
      scrollPane(pane, element);
    }
  }

  #showUnit(unit, pattern, query) {
    const hits = hitsOf(unit, pattern);
    this.#views.original = unit.originals.map(({ name, text, id, firstLine, whole, kept }, at) => {
      const explained = kept.filter(({ why }) => why.length);
      const captions = explained.map(({ start, why }) => ({ start, words: () => reasons(why) }));
      const marks = { kept, firstLine, captions, hits: hits.originals[at] };
      const view = text && new TextView(text, this.#watchers.original, marks);
      const archived =
        id &&
        make("span", "will be archived as ", make("code", id === query ? make("mark", id) : id));
      const fate = archived || (whole && text && make("span", "stays whole"));
      byId("original").append(field(name, view, "No readable text.", fate));
      return view;
    });
    this.#views.seen = unit.seen.map(({ name, text, isOriginal }, at) => {
      const marks = { hasMarkers: !isOriginal, hits: hits.seen[at] };
      const view = text && new TextView(text, this.#watchers.seen, marks);
      const instead = text === null ? "It stays as it is." : "No readable text.";
      byId("seen").append(field(name, view, instead));
      return view;
    });
    const say = (pane, words) => byId(pane).append(make("p.empty", words));
    if (!unit.originals.length) say("original", "An earlier fold, which stays as it is.");
    if (!unit.seen.length) say("seen", "Nothing.");
    this.#stops = pattern ? hitStops(unit, hits) : passageStops(unit);
  }

  #showOutput(unit, pattern) {
    const { text, captions } = this.output;
    const [block, ...extent] = unit?.place ?? [];
    const [start, end] = extent.map((offset) => captions[block].start + offset);
    const hits = hitsIn(text, pattern);
    const marks = { captions, hits, hasMarkers: true, picked: { start, end } };
    const view = new TextView(text, this.#watchers.output, marks);
    this.#views.output = [view];
    byId("output").append(view.element);
    if (unit?.place) scrollPane("output", view.elementAt(start), 0.15);
    const at = (index) => ({
      isHit: true,
      stays: true,
      output: { text: 0, offset: hits[index].start },
    });
    this.#stops = { length: hits.length, at };
    const next = hits.findIndex((hit) => hit.start >= (start ?? 0));
    this.#stop = next < 0 ? hits.length - 1 : next;
  }
}

/** The blocks of the output as one text. Their headings are no part of it. */
function joined(blocks) {
  let end = 0;
  const captions = blocks.map(([heading, text]) => {
    const start = end;
    end += text.length + 1;
    return { start, words: () => [heading] };
  });
  return { text: blocks.map(([, text]) => `${text}\n`).join(""), captions };
}

function passageStops(unit) {
  return unit.originals.flatMap(({ kept }, text) =>
    kept
      .filter(({ why }) => why.length)
      .map((passage) => ({
        original: { text, offset: passage.start },
        seen: { text: passage.seen, offset: passage.seenStart },
      })),
  );
}

/** A common letter has too many hits to work out every place ahead. */
function hitStops(unit, { originals, seen, counted }) {
  const stop = (at) => {
    let text = 0;
    for (; at >= counted[text].length; text++) at -= counted[text].length;
    const { start, stays } = counted[text][at];
    if (text >= originals.length) {
      return { isHit: true, stays, seen: { text: text - originals.length, offset: start } };
    }
    const twin = counterpart(unit.originals[text].kept, originals[text], at, seen);
    return { isHit: true, stays, original: { text, offset: start }, seen: twin };
  };
  return { length: counted.reduce((sum, hits) => sum + hits.length, 0), at: stop };
}

/** Where the model sees a hit. For one that leaves: the passage next to where it was. */
function counterpart(kept, hits, at, seenHits) {
  if (!kept.length) return null;
  const before = indexAt(kept, hits[at].start);
  const { start, seen, seenStart } =
    kept[hits[at].stays ? before : Math.min(before + 1, kept.length - 1)];
  const earlier = at - hits.findIndex((hit) => hit.start >= start);
  const twin = hits[at].stays && seenHits[seen].filter((hit) => hit.start >= seenStart)[earlier];
  return { text: seen, offset: twin ? twin.start : seenStart };
}

function scrollPane(id, element, shareAbove = 1 / 3) {
  const pane = byId(id);
  const top = element.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  pane.scrollTop += top - pane.clientHeight * shareAbove;
}

function field(name, view, instead, remark) {
  const content = view ? view.element : make("p.empty", instead);
  return make("section", make("h4", make("code", name), remark), content);
}
