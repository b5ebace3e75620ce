// The page's state, and the controls and keys that change it.

const report = JSON.parse(byId("data").textContent);
const units = report.units;
for (const unit of units) unit.name = unit.tool || report.kindNames[unit.kind];

const ORDERS = {
  number: () => 0,
  size: (a, b) => b.before - a.before,
  score: (a, b) => b.score - a.score,
};
const state = { actions: new Set(), pattern: null, listed: units, matching: null, selected: null };
const isPhone = matchMedia("(width < 46rem)");
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

showSummary(report, (subject) => {
  byId("subject").value = subject;
  filter();
});
const map = new ConversationMap(units, open);
const list = new UnitList(open);
const detail = new UnitDetail(units);

function select(unit) {
  state.selected = unit;
  const place = state.listed.indexOf(unit);
  byId("previous").disabled = place <= 0;
  byId("next").disabled = place === state.listed.length - 1;
  list.show(state.listed, unit);
  map.mark(state.matching, unit);
  detail.show(unit, state.pattern);
}

function open(unit) {
  if (!unit) return;
  if (!state.listed.includes(unit)) clearFilters();
  showSheet(true);
  select(unit);
  history.replaceState(null, "", `#${unit.number}`);
}

function move(step) {
  const { listed, selected } = state;
  const unit = listed[clamp(listed.indexOf(selected) + step, 0, listed.length - 1)];
  if (unit && unit !== selected) select(unit);
}

/** On a phone the unit covers the page. */
function showSheet(isOpen) {
  byId("detail").classList.toggle("open", isOpen);
  if (isPhone.matches) byId(isOpen ? "detail" : "list").focus({ preventScroll: true });
}

function holds(unit, pattern) {
  const has = (text) => typeof text === "string" && text.search(pattern) >= 0;
  return (
    [unit.name, unit.reason, unit.callId, unit.note].some(has) ||
    unit.originals.some(({ text, id }) => has(text) || has(id)) ||
    unit.seen.some(({ text }) => has(text))
  );
}

function filter() {
  const [query, subject] = [byId("search").value.trim(), byId("subject").value];
  const pattern = query ? new RegExp(query.replace(/[^\w\s]/g, "\\$&"), "gi") : null;
  const found = units.filter(
    (unit) =>
      (!subject || subject === `tool:${unit.tool}` || subject === `kind:${unit.kind}`) &&
      (!pattern || holds(unit, pattern)),
  );
  for (const chip of byId("actions").children) {
    chip.ariaPressed = state.actions.has(chip.value);
    fill(chip.lastChild, figure(found.filter((unit) => unit.action === chip.value).length));
  }
  const listed = found.filter((unit) => !state.actions.size || state.actions.has(unit.action));
  listed.sort(ORDERS[byId("order").value]);
  const matching = listed.length < units.length ? new Set(listed) : null;
  Object.assign(state, { pattern, listed, matching });
  const all = counted(units.length, "unit");
  fill(byId("count"), matching ? `${figure(listed.length)} of ${all}` : all);
  select(listed.includes(state.selected) ? state.selected : listed[0]);
}

function clearFilters() {
  byId("search").value = byId("subject").value = "";
  state.actions.clear();
  filter();
}

function toggleAction(action) {
  if (!state.actions.delete(action)) state.actions.add(action);
  filter();
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : prefersDark.matches;
  dataset.theme = isDark ? "light" : "dark";
  map.refresh();
}

function addFilters() {
  for (const [action, name] of Object.entries(ACTIONS)) {
    const chip = make(`button.${action}`, make("i.swatch"), name, make("small"));
    chip.value = action;
    chip.addEventListener("click", () => toggleAction(action));
    byId("actions").append(chip);
  }
  const group = (label, prefix, totals, nameOf) => {
    const options = totals.map(({ name, units: count }) => {
      return new Option(printable(`${nameOf(name)} (${figure(count)})`), `${prefix}:${name}`);
    });
    return Object.assign(make("optgroup", ...options), { label });
  };
  byId("subject").append(
    new Option("All tools", ""),
    group("Tools", "tool", report.tools, (name) => name),
    group("Kinds", "kind", report.kinds, (name) => report.kindNames[name]),
  );
  byId("search").addEventListener("input", filter);
  byId("subject").addEventListener("change", filter);
  byId("order").addEventListener("change", () => {
    state.selected = null;
    filter();
  });
}

const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  n: () => detail.visit(1),
  p: () => detail.visit(-1),
  1: () => toggleAction("keep"),
  2: () => toggleAction("fold"),
  3: () => toggleAction("drop"),
  a: () => byId("moment").querySelector("[aria-pressed=false]").click(),
  t: toggleTheme,
  "/": () => byId("search").select(),
  "?": () => byId("keys").showModal(),
  Escape: () => {
    const isCovered = isPhone.matches && byId("detail").classList.contains("open");
    return isCovered ? showSheet(false) : clearFilters();
  },
};
const ARROWS = { ArrowDown: () => move(1), ArrowUp: () => move(-1) };
const KEYS_IN = {
  search: {
    ...ARROWS,
    Enter: () => byId("list").focus(),
    Escape: () => {
      clearFilters();
      byId("list").focus();
    },
  },
  list: {
    ...KEYS,
    ...ARROWS,
    PageDown: () => move(list.rowsInSight),
    PageUp: () => move(-list.rowsInSight),
    Home: () => move(-Infinity),
    End: () => move(Infinity),
    Enter: () => {
      open(state.selected);
      byId("original").focus();
    },
  },
  subject: {},
  order: {},
};

addEventListener("keydown", (event) => {
  const act = (KEYS_IN[event.target.id] ?? KEYS)[event.key];
  const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.isComposing;
  if (!act || isTaken || byId("keys").open) return;
  event.preventDefault();
  act();
});
byId("theme").addEventListener("click", toggleTheme);
byId("show-keys").addEventListener("click", KEYS["?"]);
byId("back").addEventListener("click", () => showSheet(false));
byId("previous").addEventListener("click", KEYS.k);
byId("next").addEventListener("click", KEYS.j);
prefersDark.addEventListener("change", () => map.refresh());
onSwitch(byId("moment"), (moment) => map.moveTo(moment));

// The address may name a unit. Otherwise the page opens on the best of its deep folds.
const named = () => units[/^#(\d+)$/.exec(location.hash)?.[1]];
addEventListener("hashchange", () => open(named()));
const folds = units.filter(
  (unit) => unit.after < unit.before / 2 && unit.originals.some(({ kept }) => kept.length),
);
state.selected = named() ?? folds.sort(ORDERS.score)[0];
addFilters();
filter();
