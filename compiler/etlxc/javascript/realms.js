// A realm is one file's or item's own globals and loaded modules, so that nothing that it changes
// reaches another. `sources` has each module by path, as `Engine` describes it.
(sources, aroundLoad, changes) => {
  const globalEval = (0, eval);
  const compiled = new Map();
  const exposed = new Set();
  let current = create({});
  // An object or a function that an include puts in a global or a built-in may hold state, so each
  // realm makes its own. These are such changes, the includes that make them, and all those load.
  const replaced = [];
  const makers = [];
  const makersModules = new Set();
  // An include may have replaced a built-in that this file uses between two realms.
  let isBetween = false;

  function create(globals) {
    for (const name in globals) if (exposed.has(name)) delete globals[name];
    return { modules: new Map(), globals, changes: [], hasObjects: false };
  }

  // What the realm has changed, besides the globals that it was created with.
  function changed() {
    for (const name of Object.keys(current.globals)) {
      current.globals[name] = globalThis[name];
      delete globalThis[name];
    }
    return changes.find();
  }

  function enter(realm) {
    if (realm === current) return;
    isBetween = true;
    current.changes = changed();
    changes.undo(current.changes);
    current = realm;
    Object.assign(globalThis, realm.globals);
    changes.redo(realm.changes);
    isBetween = false;
  }

  function makeObjects() {
    if (current.hasObjects || isBetween) return false;
    current.hasObjects = true;
    changes.undo(replaced);
    const outer = globalThis.require;
    for (const path of makers) {
      globalThis.require = requireFrom(path);
      load(path);
    }
    globalThis.require = outer;
    return true;
  }

  // Every realm starts with the globals as this include, which has just run, has left them.
  function share(path) {
    isBetween = true;
    const made = changed().filter(changes.holdsState);
    if (made.length || current.hasObjects) {
      makers.push(path);
      for (const loaded of current.modules.keys()) makersModules.add(loaded);
    }
    for (const change of made) {
      const isSame = ({ object, key }) => object === change.object && key === change.key;
      if (!replaced.some(isSame)) replaced.push(change);
    }
    for (const change of replaced) changes.defer(change, makeObjects);
    changes.accept();
    isBetween = false;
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
    if (makersModules.has(path)) makeObjects();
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
    create,
    share,
    // A name that loads a module when it is first used.
    expose(name, path) {
      exposed.add(name);
      const access = { get: () => load(path), set() {}, enumerable: false, configurable: true };
      Object.defineProperty(globalThis, name, access);
    },
  };
}
