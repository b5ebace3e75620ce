// The headline, and the totals by kind and by tool.

const LEAST_TOOL_ROWS = 5;

/** `mcp__server__tool` goes by its own name, with the server's if another tool has the same. */
function toolNames(tools) {
  const parts = tools.map(({ name }) => /^mcp__(.+?)__(.+)$/.exec(name) ?? [name, "", name]);
  const isShared = (tool) => parts.filter(([, , other]) => other === tool).length > 1;
  return new Map(
    parts.map(([name, server, tool]) => [
      name,
      server && isShared(tool) ? `${tool} (${server})` : tool,
    ]),
  );
}

/** The tools that the table has no row for. */
function otherTools({ kinds, tools }) {
  const rows = Math.max(kinds.length, LEAST_TOOL_ROWS);
  return tools.length > rows ? tools.slice(rows - 1) : [];
}

/** `choose` is given the subject of a click, such as "kind:call" or "tool:Read", and any actions. */
function showSummary(report, names, choose) {
  const { tokens_before: before, tokens_after: after, ...stats } = report.stats;
  document.title = `${printable(report.title)} · jevfold preview`;
  fill(byId("title"), report.title);

  const change = Math.floor((100 * Math.abs(before - after)) / Math.max(before, 1));
  const isUnchanged = report.units.every((unit) => unit.action === "keep") && before === after;
  fill(byId("freed"), `${change}%`);
  fill(byId("freed-words"), isUnchanged ? "nothing to fold" : after > before ? "larger" : "freed");
  fill(byId("sizes"), make("b", figure(before)), " → ", make("b", figure(after)), " tokens");
  const limit = stats.target_tokens ? `, with a limit of ${figure(stats.target_tokens)}` : "";
  const others = stats.texts_cut - stats.typed_cut;
  const typed = make(
    "button.alert",
    `It cuts ${counted(stats.typed_cut, "message")} that you typed.`,
  );
  typed.addEventListener("click", () => choose("kind:typed", ["fold", "drop"]));
  fill(
    byId("facts"),
    stats.typed_cut ? typed : `All that ${others ? "you typed" : "was said"} stays.`,
    others && ` ${counted(others, "other text")} ${others === 1 ? "is" : "are"} cut.`,
    ` All that leaves can be recalled. Planned by the ${stats.judge} judge${limit}.`,
  );

  const warnings = [stats.shortfall && `Over the target: ${stats.shortfall}`, ...report.warnings];
  fill(byId("warnings"), ...warnings.filter(Boolean).map((text) => make("p.warning", text)));

  const kinds = report.kinds.map((total) => ({
    ...total,
    name: report.kindNames[total.name],
    subject: `kind:${total.name}`,
  }));
  const rest = otherTools(report);
  const tools = report.tools.slice(0, report.tools.length - rest.length).map((total) => ({
    ...total,
    name: names.get(total.name),
    subject: `tool:${total.name}`,
  }));
  const sum = (key) => ({ [key]: rest.reduce((total, tool) => total + tool[key], 0) });
  if (rest.length) {
    const name = `${rest.length} others`;
    tools.push({ name, subject: "others", ...sum("tokens_before"), ...sum("tokens_after") });
  }
  showTotals(byId("kinds"), "By kind", kinds, choose);
  showTotals(byId("tools"), "By tool", tools, choose);
}

function showTotals(table, heading, totals, choose) {
  const most = Math.max(1, ...totals.flatMap((total) => [total.tokens_before, total.tokens_after]));
  const rows = totals.map(({ name, subject, tokens_before: before, tokens_after: after }) => {
    const button = make("button", name);
    button.addEventListener("click", () => choose(subject));
    return make(
      "tr",
      make("th", button),
      make("td", bars(before / most, after / most)),
      make("td.figure.before", figure(before)),
      make("td.figure", figure(after)),
    );
  });
  const heads = [
    make("th", heading),
    make("td"),
    make("th.figure", "Before"),
    make("th.figure", "After"),
  ];
  fill(table, make("thead", make("tr", ...heads)), make("tbody", ...rows));
  table.hidden = !totals.length;
}
