// Early compaction is the one setting that counts before the first compaction. To spare everyone
// else a process, jevfold is asked for it only if one of the places that it reads mentions it.

export async function mayBeSet(host) {
  const variables = await host.variables();
  if (variables.JEVFOLD_PLUGIN_COMPACT_AT_PERCENT) return true;
  const { HOME, JEVFOLD_HOME, LOCALAPPDATA, XDG_CONFIG_HOME } = variables;
  const bases = [XDG_CONFIG_HOME, LOCALAPPDATA, `${HOME}/.config`, `${HOME}/Library/Application Support`];
  const own = JEVFOLD_HOME ? [JEVFOLD_HOME] : bases.filter(Boolean).map((base) => `${base}/jevfold`);
  const steps = (await host.project()).split(/[\\/]/);
  const files = [
    ...own.map((folder) => `${folder.replace(/^~/, () => HOME)}/settings.toml`),
    ...steps.map((_, depth) => `${steps.slice(0, depth + 1).join("/")}/.jevfold.toml`),
  ];
  const texts = await Promise.all(
    files.map(async (file) => ((await host.exists(file)) ? host.read(file).catch(() => "") : "")),
  );
  // Read as UTF-8, UTF-16 has a NUL beside each letter.
  return texts.some((text) => text.replaceAll("\0", "").includes("compact_at_percent"));
}
