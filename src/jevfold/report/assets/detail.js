// One unit in full: the decision and its reasons, the original, and what the model sees.

class UnitDetail {
  #watchers = { original: new Watcher(byId("original")), seen: new Watcher(byId("seen")) };
  #stops = [];
  #stop = -1;
  #folds = []; // the views of what the model sees that hold markers
  #stopName = "";

  constructor(units) {
    this.units = units;
    onSwitch(byId("panes"), (pane) => (byId("detail").dataset.pane = pane));
    byId("stop-before").addEventListener("click", () => this.visit(-1));
    byId("stop-after").addEventListener("click", () => this.visit(1));
  }

  show(unit, pattern) {
    for (const [id, watcher] of Object.entries(this.#watchers)) {
      watcher.observer.disconnect();
      fill(byId(id)).scrollTop = 0;
      fill(byId(`${id}-size`));
    }
    [this.#stops, this.#stop, this.#stopName] = [[], -1, pattern ? "hit" : "passage"];
    this.#folds = [];
    byId("stops").hidden = true;
    fill(byId("about"), ...(unit ? about(unit) : []));
    if (!unit) return;
    this.#showOriginal(unit, pattern);
    this.#showSeen(unit, pattern);
    this.visit(1);
  }

  /** Scroll to the next (1) or the previous (-1) hit or kept passage. */
  visit(step) {
    const count = this.#stops.length;
    if (!count) return;
    this.#stop = (this.#stop + step + count) % count;
    byId("stops").hidden = false;
    fill(byId("stop"), `${this.#stopName} ${figure(this.#stop + 1)} of ${figure(count)}`);
    const { view, offset, id, line } = this.#stops[this.#stop];
    scrollPane("original", view.elementAt(offset));
    if (line !== null) this.#follow(id, line);
  }

  /** Bring the same passage into sight in what the model sees. */
  #follow(id, line) {
    const label = new RegExp(`(?<=\\n)\\[${line}(-\\d+| part)?\\]\\n`, "g");
    for (const view of this.#folds) {
      const header = view.text.indexOf(`[jevfold ${id}:`);
      label.lastIndex = header;
      const found = header >= 0 && label.exec(view.text);
      if (found) return scrollPane("seen", view.elementAt(found.index + found[0].length));
    }
  }

  #showOriginal(unit, pattern) {
    const pane = byId("original");
    pane.className = `texts ${unit.action}`;
    fill(byId("original-size"), counted(unit.before, "token"));
    for (const original of unit.originals) {
      const { name, text, id, firstLine, whole } = original;
      const kept = whole ? null : keptRanges(original);
      const view = new TextView(text, this.#watchers.original, { kept, firstLine, pattern });
      for (const [at, offset] of view.stops().entries()) {
        this.#stops.push({ view, offset, id, line: pattern ? null : original.kept[at][0] });
      }
      const recall = id && make("span", "archived as ", make("code", id));
      const fate = recall || (whole && text && make("span", "kept whole"));
      pane.append(field(name, text ? view.element : make("p.empty", "No readable text."), fate));
    }
    if (!unit.originals.length)
      pane.append(make("p.empty", "An earlier fold, which stays as it is."));
  }

  #showSeen(unit, pattern) {
    const pane = byId("seen");
    const say = (words) => pane.append(make("p.empty", words));
    const add = (name, text, hasMarkers) => {
      const view = text && new TextView(text, this.#watchers.seen, { hasMarkers, pattern });
      if (view && hasMarkers) this.#folds.push(view);
      const instead = text === null ? "It stays as it is." : "No readable text.";
      pane.append(field(name, view ? view.element : make("p.empty", instead)));
    };
    fill(byId("seen-size"), counted(unit.after, "token"));
    for (const { name, text } of unit.seen) {
      const isWhole = typeof text === "number";
      add(name, isWhole ? unit.originals[text].text : text, !isWhole);
    }
    if (unit.note) {
      add("in a log", unit.note, true);
    } else if (!unit.seen.length) {
      say("Nothing.");
    }
  }
}

function scrollPane(id, element) {
  const pane = byId(id);
  const top = element.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  pane.scrollTop += top - pane.clientHeight / 3;
}

function field(name, content, remark) {
  return make("section", make("h4", make("code", name), remark), content);
}

function about(unit) {
  const canBePinned = unit.action !== "keep" && !["thinking", "note"].includes(unit.kind);
  return [
    make(
      "h2",
      make(`span.badge.${unit.action}`, ACTIONS[unit.action]),
      make("span", unit.name),
      unit.failed && make("span.failed", "failed"),
      make("span.gist", unit.gist),
      make("small", `unit ${unit.number} · turn ${unit.turn}`),
    ),
    make(
      "p.why",
      "Score",
      bars(1, clamp(unit.score, 0, 1)),
      make("b", unit.score.toFixed(2)),
      ...unit.reason.split("; ").map((reason) => make("span.reason", reason)),
      canBePinned && make("span.pin", "To keep it whole: ", make("code", `--keep ${unit.number}`)),
    ),
  ];
}
