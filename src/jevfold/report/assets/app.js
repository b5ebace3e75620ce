// The page's state, and the controls and keys that change it.

const report = JSON.parse(byId("data").textContent);
const units = report.units;
const names = toolNames(report.tools);
const others = new Set(otherTools(report).map(({ name }) => name));
for (const unit of units) {
  unit.name = names.get(unit.tool) ?? report.kindNames[unit.kind];
  for (const seen of unit.seen) {
    seen.isOriginal = typeof seen.text === "number";
    if (seen.isOriginal) seen.text = unit.originals[seen.text].text;
  }
}

const LEAST_HEIGHT_FOR_UNITS = 480; // in a lower window the totals give way
const ORDERS = {
  number: () => 0,
  size: (a, b) => b.before - a.before,
  cut: (a, b) => b.before - b.after - (a.before - a.after),
};
const state = {
  actions: new Set(),
  query: "",
  pattern: null,
  tallies: null, // during a search: the units with hits, and how many stay and leave
  listed: units,
  matching: null,
  selected: null,
};
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

showSummary(report, names, (subject, actions = []) => {
  byId("search").value = "";
  byId("subject").value = subject;
  state.actions = new Set(actions);
  filter();
  if (isPhone.matches) byId("explorer").scrollIntoView();
});
const map = new ConversationMap(units, open);
showTotalsIf(isPhone.matches || innerHeight - byId("explorer").offsetTop >= LEAST_HEIGHT_FOR_UNITS);
const list = new UnitList(open);
const detail = new UnitDetail(report);
const address = new Address((number, isOutput) => {
  if (units[number] && isOutput !== detail.isOutput)
    detail.switchTo(isOutput ? "output" : "original");
  return open(units[number]);
});

function select(unit) {
  state.selected = unit;
  const place = state.listed.indexOf(unit);
  byId("previous").disabled = place <= 0;
  byId("next").disabled = place === state.listed.length - 1;
  list.show(state.listed, unit, state.tallies);
  map.mark(state.matching, unit);
  detail.show({ unit, pattern: state.pattern, query: state.query });
  address.name(unit, detail.isOutput);
}

/** Returns whether there is such a unit. */
function open(unit) {
  if (!unit) return false;
  if (!state.listed.includes(unit)) clearFilters();
  address.openSheet(unit);
  select(unit);
  return true;
}

function move(step) {
  const { listed, selected } = state;
  const unit = listed[clamp(listed.indexOf(selected) + step, 0, listed.length - 1)];
  if (unit && unit !== selected) select(unit);
}

function showPane(pane) {
  detail.switchTo(pane);
  address.name(state.selected, detail.isOutput);
}

function showTotalsIf(areShown) {
  byId("show-totals").ariaPressed = areShown;
  byId("summary").classList.toggle("brief", !areShown);
}

function search() {
  const query = byId("search").value.trim();
  if (query === state.query) return;
  const pattern = patternFor(query);
  const found = pattern && units.map((unit) => [unit, tally(unit, pattern, query)]);
  const tallies = found && new Map(found.filter(([, counts]) => counts));
  Object.assign(state, { query, pattern, tallies });
  byId("verdict").hidden = !tallies;
  if (tallies) showVerdict(tallies.values(), detail.output.text.search(pattern) >= 0);
}

function filter() {
  search();
  const subject = byId("subject").value;
  const isSubject = ({ tool, kind }) =>
    subject === "others"
      ? others.has(tool)
      : ["", `tool:${tool}`, `kind:${kind}`].includes(subject);
  const found = units.filter((unit) => isSubject(unit) && (state.tallies?.has(unit) ?? true));
  for (const chip of byId("actions").children) {
    chip.ariaPressed = state.actions.has(chip.value);
    fill(chip.lastChild, figure(found.filter((unit) => unit.action === chip.value).length));
  }
  const listed = found.filter((unit) => !state.actions.size || state.actions.has(unit.action));
  listed.sort(ORDERS[byId("order").value]);
  const matching = listed.length < units.length ? new Set(listed) : null;
  Object.assign(state, { listed, matching });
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
    group("Tools", "tool", report.tools, (name) => names.get(name)),
    ...(others.size ? [new Option(`The ${others.size} other tools`, "others")] : []),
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
  o: () => showPane(detail.isOutput ? "original" : "output"),
  t: toggleTheme,
  "/": () => byId("search").select(),
  "?": () => byId("keys").showModal(),
  Escape: () => (address.isSheetOpen ? address.closeSheet() : clearFilters()),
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
      byId(byId("detail").dataset.pane).focus();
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
byId("back").addEventListener("click", () => address.closeSheet());
byId("previous").addEventListener("click", KEYS.k);
byId("next").addEventListener("click", KEYS.j);
prefersDark.addEventListener("change", () => map.refresh());
onSwitch(byId("moment"), (moment) => map.moveTo(moment));
onSwitch(byId("panes"), showPane);
byId("show-totals").addEventListener("click", ({ target }) => {
  showTotalsIf(target.ariaPressed !== "true");
});
byId("read-output").hidden = !units.length;
byId("read-output").addEventListener("click", () => {
  detail.switchTo("output");
  open(units[0]);
});

// Unless the address names a unit, the page opens on the fold that keeps the most.
const folds = units.filter((unit) => unit.action === "fold" && unit.after < unit.before / 2);
state.selected = folds.sort((a, b) => b.after - a.after)[0];
addFilters();
filter();
address.follow();
