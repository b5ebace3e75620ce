// The list of units. Only the rows in sight exist, so its length costs nothing.

const ROW_HEIGHT = matchMedia("(pointer: coarse)").matches ? 44 : 32;
const SPARE_ROWS = 8;

class UnitList {
  #box = byId("list");
  #track = this.#box.appendChild(make("div"));
  #units = [];
  #selected = null;
  #tallies = null;

  constructor(choose) {
    this.#box.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(this.#box);
    this.#box.addEventListener("click", ({ target }) => {
      const row = target.closest(".row");
      if (row) choose(this.#units[row.ariaPosInSet - 1]);
    });
  }

  get rowsInSight() {
    return Math.ceil(this.#box.clientHeight / ROW_HEIGHT);
  }

  /** During a search, `tallies` has each unit's hits. */
  show(units, selected, tallies) {
    [this.#units, this.#selected, this.#tallies] = [units, selected, tallies];
    this.#track.style.height = `${units.length * ROW_HEIGHT}px`;
    const box = this.#box;
    const top = Math.max(units.indexOf(selected), 0) * ROW_HEIGHT;
    const nearest = clamp(box.scrollTop, top + ROW_HEIGHT - box.clientHeight, top);
    const isFar = Math.abs(nearest - box.scrollTop) > ROW_HEIGHT;
    box.scrollTop = isFar ? top - Math.floor(this.rowsInSight / 2) * ROW_HEIGHT : nearest;
    box.setAttribute("aria-activedescendant", selected ? `row-${selected.number}` : "");
    this.#draw();
  }

  #draw() {
    const first = Math.max(Math.floor(this.#box.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const units = this.#units.slice(first, first + this.rowsInSight + 2 * SPARE_ROWS);
    const rows = units.map((unit, at) => this.#row(unit, first + at));
    fill(this.#track, ...rows, !this.#units.length && make("p.empty", "No unit matches."));
  }

  #row(unit, place) {
    const sizes = unit.action === "keep" ? [unit.after] : [unit.before, unit.after];
    const tally = this.#tallies?.get(unit);
    const swatch = make("i.swatch");
    Object.assign(swatch, { role: "img", ariaLabel: ACTIONS[unit.action] });
    const row = make(
      `div.row.${unit.action}`,
      swatch,
      make(unit.failed ? "b.failed" : "b", make("bdi", unit.name)),
      make("span.gist", shortPath(unit)),
      make("span.size", ...(tally ? tallyWords(tally) : [sizes.map(brief).join(" → ")])),
    );
    Object.assign(row.style, { top: `${place * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
    return Object.assign(row, {
      id: `row-${unit.number}`,
      role: "option",
      ariaSelected: unit === this.#selected,
      ariaPosInSet: place + 1,
      ariaSetSize: this.#units.length,
    });
  }
}

/** The end of a long path says more than its beginning. */
function shortPath({ tool, gist }) {
  const folders = gist.split(/[/\\]/);
  const isLongPath = tool && !gist.includes(" ") && gist.length > 32 && folders.length > 3;
  return isLongPath ? `…/${folders.slice(-2).join("/")}` : gist;
}
