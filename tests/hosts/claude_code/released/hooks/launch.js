// Which program runs jevfold, and in what environment.
//
// A project's settings can set environment variables for everything that the client starts, PATH
// and JEVFOLD_HOME among them. None of those may reach jevfold, and nothing may run or be imported
// from the project's folder. (The client itself ignores a project's plugin options.)

const NOT_FOUND =
  "neither jevfold nor uv was found. Install jevfold (Python 3.11 or newer) and run " +
  "`jevfold install`, or install uv";
const setByProject = new Set();

export async function launch(host) {
  const bound = await readJson(host, `${host.root}/binding.json`);
  const overrides = await withoutProject(host, bound?.env);
  const variable = async (name) => overrides[name] ?? (await host.variables())[name] ?? "";
  const python = bound?.python || (await variable("JEVFOLD_PYTHON"));
  const command = python ? [python, "-E", "-P", "-m", "jevfold"] : await search(host, variable);
  const env = { ...overrides, PYTHONPATH: "", PYTHONSAFEPATH: "1" };
  return { argv: [...command, "hook"], cwd: host.root, env };
}

export async function readJson(host, path) {
  return (await host.exists(path)) ? JSON.parse(await host.read(path)) : undefined;
}

// A variable stays in the client after it has left the project's file, so this runs at the start too.
export async function noteProject(host) {
  const isWindows = await host.isWindows();
  for (const name of Object.keys(await envOf(host, ["project", "local"]))) {
    setByProject.add(isWindows ? name.toUpperCase() : name);
  }
}

async function envOf(host, sources) {
  const settings = await Promise.all(sources.map(host.settings));
  return Object.assign({}, ...settings.map(({ env }) => env));
}

// A child's variables cannot be unset, so those without a value of the user's own are emptied.
async function withoutProject(host, bound) {
  await noteProject(host);
  // In a child's environment, such a name would be read as another variable and its value.
  if ([...setByProject].some((name) => /[=\0]/.test(name))) {
    throw new Error("the project's settings hold a variable with = or NUL in its name");
  }
  const own = { ...bound, ...(await envOf(host, ["user", "flag", "policy"])) };
  return Object.fromEntries([...setByProject].map((name) => [name, String(own[name] ?? "")]));
}

async function search(host, variable) {
  const isWindows = await host.isWindows();
  const spelled = (path) => `${isWindows ? path.toLowerCase().replaceAll("\\", "/") : path}/`;
  const project = spelled(await host.project());
  const home = await variable(isWindows ? "USERPROFILE" : "HOME");
  // The home folder is no cloned project, even if the client was started there.
  const inProject = (folder) =>
    spelled(folder).startsWith(project) && !spelled(home).startsWith(project);
  const folders = [
    ...(await variable("PATH")).split(isWindows ? ";" : ":"),
    ...(home ? [`${home}/.local/bin`, `${home}/.cargo/bin`] : []),
    ...(isWindows ? [] : ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin"]),
  ].filter((folder) => /^([a-z]:)?[\\/]/i.test(folder) && !inProject(folder));
  const firstThatExists = async (paths, file = "") => {
    for (const path of paths) if (await host.exists(path + file)) return path;
  };
  const find = (name) => firstThatExists(folders.map((f) => `${f}/${name}${isWindows ? ".exe" : ""}`));

  const jevfold = await find("jevfold");
  if (jevfold) return [jevfold];
  // uv builds the marketplace's own checkout, which always matches this shim. The plugin runs
  // either from inside that checkout or from the client's cache beside it.
  const above = (levels) => host.root.replace(new RegExp(`([\\\\/][^\\\\/]+){${levels}}$`), "");
  const uv = await find("uv");
  const source = await firstThatExists([`${above(4)}/marketplaces/jevfold`, above(5)], "/src/jevfold");
  if (uv && source) return [uv, "tool", "run", "--quiet", "--from", source, "jevfold"];
  throw new Error(NOT_FOUND);
}
