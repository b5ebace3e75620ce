// A few settings count before the first compaction. To spare everyone else a process, jevfold is
// asked for them only if one of the places that it reads mentions one.

const MENTION = /compact_at_percent|status_line|thrifty|cache/i;

export async function mayBeSet(host) {
  const variables = await host.variables();
  const own = Object.entries(variables).filter(([name, value]) => value && /^JEVFOLD_(PACE|CACHE|PLUGIN)/.test(name));
  if (own.length || host.settingsInForce().pace) return true;
  const { HOME, JEVFOLD_HOME, LOCALAPPDATA, XDG_CONFIG_HOME } = variables;
  const bases = [XDG_CONFIG_HOME, LOCALAPPDATA, `${HOME}/.config`, `${HOME}/Library/Application Support`];
  const homes = JEVFOLD_HOME ? [JEVFOLD_HOME] : bases.filter(Boolean).map((base) => `${base}/jevfold`);
  const steps = (await host.project()).split(/[\\/]/);
  const files = [
    ...homes.map((folder) => `${folder.replace(/^~/, () => HOME)}/settings.toml`),
    ...steps.map((_, depth) => `${steps.slice(0, depth + 1).join("/")}/.jevfold.toml`),
  ];
  const texts = await Promise.all(
    files.map(async (file) => ((await host.exists(file)) ? host.read(file).catch(() => "") : "")),
  );
  // Read as UTF-8, UTF-16 has a NUL beside each letter.
  return texts.some((text) => MENTION.test(text.replaceAll("\0", "")));
}
