// The headline, and the totals by kind and by tool.

const LEAST_TOOL_ROWS = 5;

/** `choose` is given the subject of a clicked row: "kind:call", "tool:Read". */
function showSummary(report, choose) {
  const { tokens_before: before, tokens_after: after, ...stats } = report.stats;
  document.title = `${printable(report.title)} · jevfold preview`;
  fill(byId("title"), report.title);

  const change = Math.floor((100 * Math.abs(before - after)) / Math.max(before, 1));
  const isUnchanged = report.units.every((unit) => unit.action === "keep") && before === after;
  fill(byId("freed"), `${change}%`);
  fill(byId("freed-words"), isUnchanged ? "nothing to fold" : after > before ? "larger" : "freed");
  fill(byId("sizes"), make("b", figure(before)), " → ", make("b", figure(after)), " tokens");
  const prose = stats.texts_cut ? `${counted(stats.texts_cut, "text")} cut` : "No prose is cut";
  const limit = stats.target_tokens ? `, with a limit of ${figure(stats.target_tokens)}` : "";
  fill(
    byId("facts"),
    `${prose}. All text that leaves can be recalled.`,
    make("br"),
    `Planned by the ${stats.judge} judge${limit}.`,
  );

  const warnings = [stats.shortfall && `Over the target: ${stats.shortfall}`, ...report.warnings];
  fill(byId("warnings"), ...warnings.filter(Boolean).map((text) => make("p.warning", text)));

  const kinds = report.kinds.map((total) => ({
    ...total,
    name: report.kindNames[total.name],
    subject: `kind:${total.name}`,
  }));
  const tools = report.tools.map((total) => ({ ...total, subject: `tool:${total.name}` }));
  showTotals(byId("kinds"), "By kind", kinds, choose);
  const rows = Math.max(kinds.length, LEAST_TOOL_ROWS);
  showTotals(byId("tools"), "By tool", withRestSummed(tools, rows), choose);
}

function withRestSummed(tools, rows) {
  if (tools.length <= rows) return tools;
  const rest = tools.slice(rows - 1);
  const sum = (key) => rest.reduce((total, tool) => total + tool[key], 0);
  const others = {
    name: `${rest.length} others`,
    subject: "kind:call",
    tokens_before: sum("tokens_before"),
    tokens_after: sum("tokens_after"),
  };
  return [...tools.slice(0, rows - 1), others];
}

function showTotals(table, heading, totals, choose) {
  const most = Math.max(1, ...totals.flatMap((total) => [total.tokens_before, total.tokens_after]));
  const rows = totals.map(({ name, subject, tokens_before: before, tokens_after: after }) => {
    const button = make("button", name);
    button.title = printable(name);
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
