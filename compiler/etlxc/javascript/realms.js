// A realm is one file's or item's own globals and loaded modules, so that nothing that it changes
// reaches another. `sources` has each module by path, as `Engine` describes it.
(sources, aroundLoad) => {
  const globalEval = (0, eval);
  const compiled = new Map();
  let shared = {};
  let current = { modules: new Map(), globals: {} };

  // Put the globals back as they were shared, and keep what the realm changed.
  function leave() {
    for (const name of Object.keys(globalThis)) {
      if (Object.hasOwn(shared, name) && Object.is(shared[name], globalThis[name])) continue;
      current.globals[name] = globalThis[name];
      if (Object.hasOwn(shared, name)) globalThis[name] = shared[name];
      else delete globalThis[name];
    }
  }

  function enter(realm) {
    if (realm === current) return;
    leave();
    current = realm;
    Object.assign(globalThis, realm.globals);
  }

  function within(realm, work) {
    const outer = current;
    enter(realm);
    try {
      return work();
    } finally {
      enter(outer);
    }
  }

  function compile(path) {
    const { text, line } = sources[path];
    if (line === null) return (module) => (module.exports = JSON.parse(text));
    // The blank lines give each module its own line numbers in a stack trace.
    const head = `(function (module, exports, require, __filename, __dirname) {`;
    return globalEval(`${head}${"\n".repeat(line - 1)}${text}\n})`);
  }

  function load(path) {
    const { modules } = current;
    if (!modules.has(path)) {
      const module = { exports: {} };
      modules.set(path, module);
      try {
        if (!compiled.has(path)) compiled.set(path, compile(path));
        const names = [module, module.exports, requireFrom(path), path, folderOf(path).join("/")];
        aroundLoad(path, () => compiled.get(path).apply(module.exports, names));
      } catch (error) {
        modules.delete(path);
        throw error;
      }
    }
    return modules.get(path).exports;
  }

  const folderOf = (path) => path.split("/").slice(0, -1);

  // The compiler has resolved each request that is written out. This finds a computed one.
  function find(from, request) {
    const folders = request.startsWith(".") ? [folderOf(from), []] : [[]];
    const paths = folders.flatMap((path) => {
      for (const step of request.split("/")) {
        if (step === ".." && path.length && path.at(-1) !== "..") path.pop();
        else if (step && step !== ".") path.push(step);
      }
      return ["", ".js", ".json", "/index.js"].map((ending) => path.join("/") + ending);
    });
    return paths.find((path) => Object.hasOwn(sources, path));
  }

  const requireFrom = (from) => (request) => {
    if (request === "@dataform/core") return { session: globalThis.dataform };
    const known = sources[from]?.requires ?? {};
    const path = Object.hasOwn(known, request) ? known[request] : find(from, request);
    if (path) return load(path);
    throw new Error(
      `cannot load ${request}: it is no file of the project, and no package in its node_modules`,
    );
  };

  return {
    enter,
    within,
    load,
    requireFrom,
    create: (globals) => ({ modules: new Map(), globals }),
    // Every realm starts with the globals as they are now.
    share: () => (shared = { ...globalThis }),
    // A name that loads a module when it is first used.
    expose(name, path) {
      const access = { get: () => load(path), set() {}, enumerable: false, configurable: true };
      Object.defineProperty(globalThis, name, access);
    },
  };
}
