// The head of a unit: what it is, why it stays or leaves, and how to keep it whole.

const MOST_REASONS = 3;

function about(unit, command, query) {
  const canBePinned = unit.action !== "keep" && !["thinking", "note"].includes(unit.kind);
  const fact = (name, ...content) => [make("dt", name), make("dd", ...content)];
  return [
    make(
      "h2",
      make(`span.badge.${unit.action}`, ACTIONS[unit.action]),
      Object.assign(make("span.name", unit.name), { title: printable(unit.tool) }),
      unit.failed && make("span.failed", "failed"),
      make("span.gist", unit.gist),
      query && query === unit.callId && make("small", make("mark", query)),
      make("small.number", `unit ${unit.number} · turn ${unit.turn}`),
    ),
    make(
      "dl",
      ...(unit.whyCut.length ? fact("Why cut", ...prose(unit.whyCut.join(" "))) : []),
      ...(unit.whyKept.length ? fact("Why kept", ...reasons(unit.whyKept)) : []),
      ...(canBePinned ? fact("Keep whole", copyable(`${command} --keep ${unit.number}`)) : []),
    ),
  ];
}

/** The judge's reasons come last and name the most, so it is the middle that is left out. */
function reasons(phrases) {
  const more = phrases.length - MOST_REASONS;
  const shown = more > 1 ? [phrases[0], `${more} more`, ...phrases.slice(-2)] : phrases;
  return prose(shown.join("; "));
}

/** Quoted names become code, and the numbers of units links. */
function prose(text) {
  return text.split(/(`[^`]+`|\bunit \d+)/).map((part, at) => {
    if (at % 2 === 0) return part;
    if (part.startsWith("`")) return make("code", part.slice(1, -1));
    return Object.assign(make("a", part), { href: `#${part.slice("unit ".length)}` });
  });
}

function copyable(command) {
  const button = make("button.quiet", "Copy");
  const code = Object.assign(make("code", command), { id: "command" });
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(command).then(() => fill(button, "Copied"));
  });
  return make("span.copyable", code, button);
}
