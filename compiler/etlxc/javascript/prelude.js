// The built-ins. Given the four other scripts, this gives the one function that the compiler calls.
// With a time limit set QuickJS cannot call Python, so everything passes as JSON.
(setClock, makeRealms, makeActions, watchChanges) => {
  const { parse, stringify } = JSON;
  const globalEval = (0, eval);
  const actions = makeActions();
  const scopes = new Map();
  // From tables.py: each table, and for each way to type a name, the tables that it means.
  const tables = [];
  const matches = new Map();
  const asked = new Set();
  // For each file of definitions: its realm, and the SQL of its actions.
  const files = new Map();
  const describing = new Set(["description", "columns", "meta", "bigquery", "labels"]);
  let realms, settings, realm;
  let scope = null;
  let logs = [];
  let unknown = null;
  let allowsUndefined = false;
  let hasReadClock;
  Error.stackTraceLimit = 50;

  const show = (value) =>
    typeof value === "object" && !(value instanceof Error) ? stringify(value) : String(value);
  const log = (...values) => {
    if (logs.length < 1000) logs.push(values.map(show).join(" ").slice(0, 10000).toWellFormed());
  };
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  function own() {
    if (!scope?.self) throw new Error("there is no table here to name");
    return scope.self;
  }

  function bestMatches(parts) {
    const typed = parts.filter((part) => part).join(".");
    const key = typed.replace(/[A-Z]/g, (letter) => letter.toLowerCase()).replaceAll('"', "");
    asked.add(key);
    return matches.get(key) ?? [];
  }

  const spell = (table, isForeign) => table.spellings[scope.dialect][Number(isForeign)];

  function lookUp(parts, depends) {
    const given = parts.flat();
    const [name, schema, database] =
      typeof given[0] === "object" && given[0]
        ? [given[0].name, given[0].schema ?? given[0].dataset, given[0].database ?? given[0].project]
        : given.toReversed();
    let best = bestMatches([database, schema, String(name)]);
    // Only a Google project tells two tables apart: a store has many names.
    if (!best.length) {
      best = bestMatches([schema, String(name)]).filter((index) => !tables[index].isInBigQuery);
    }
    if (best.length !== 1) {
      const typed = [database, schema, String(name)].filter((part) => part).join(".");
      unknown = { name: typed, candidates: best };
      throw new Error(`no single table is named ${name}`);
    }
    const table = tables[best[0]];
    const isForeign = table.store !== own().store;
    scope.references.push([best[0], depends, isForeign, given[0]?.includeDependentAssertions]);
    const sql = spell(table, isForeign);
    scope.spells ||= sql.includes("undefined");
    return sql;
  }

  const builtIns = {
    ref: (...parts) => lookUp(parts, true),
    resolve: (...parts) => lookUp(parts, false),
    self: () => spell(own(), false),
    name: () => own().name,
    schema: () => own().schema,
    database: () => own().database,
    incremental: () => scope.incremental,
    when: (test, then, otherwise = "") => (test ? then : otherwise),
  };
  const ctx = { ...builtIns };
  ctx.dependencies = (names) => ([names].flat().forEach((name) => lookUp([name], true)), "");
  for (const name of ["preOps", "postOps", "where", "disabled", "tags", "bigquery", "config"]) {
    ctx[name] = () => {
      throw new Error(`SQL cannot call ctx.${name}(): call .${name}() on the action`);
    };
  }

  // Reading the global itself would load an include of that name.
  const isReplaced = (name) =>
    Object.getOwnPropertyDescriptor(globalThis, name)?.value !== builtIns[name];

  function newRealm() {
    const projectConfig = parse(settings);
    const dataform = { ...actions.api, projectConfig, resolve: builtIns.resolve };
    return realms.create({ dataform, vars: projectConfig.vars, require: null });
  }

  // `ctx.sql(path, n)` is the SQL that a file of definitions gave an action.
  ctx.sql = (path, index) => {
    const file = files.get(path);
    const sql = file.sql[index];
    const given = typeof sql === "function" ? realms.within(file.realm, () => sql(ctx)) : sql;
    scope.isGenerated = true;
    return [given].flat().map(asSql).join("\n;\n");
  };

  function start(call) {
    setClock(call.now, () => (hasReadClock = true));
    settings = stringify(call.settings);
    // Dataform allows it, and real projects rely on that.
    allowsUndefined ||= call.settings.warehouse === "bigquery";
    const changes = watchChanges();
    realms = makeRealms(call.modules, actions.aroundLoad, changes);
    Object.assign(globalThis, builtIns, actions.api, { ctx, global: globalThis });
    globalThis.getContents = (path) => globalThis.require(`./${path}`).contents;
    for (const [name, path] of Object.entries(call.includes)) realms.expose(name, path);
    changes.accept();
  }

  function run(path, inRealm) {
    realms.enter(inRealm);
    scope = null;
    globalThis.require = realms.requireFrom(path);
    realms.load(path);
  }

  // What an include leaves in the globals or the settings as it loads, every file sees.
  function share(path) {
    run(path, newRealm());
    settings = stringify(globalThis.dataform.projectConfig);
    realms.share(path);
  }

  function define(path) {
    const file = { realm: newRealm(), sql: [] };
    files.set(path, file);
    const defined = actions.collect(() => run(path, file.realm));
    for (const { body, pre, post, where, inputs } of defined) {
      for (const piece of [...body, ...pre, ...post, ...where, ...Object.values(inputs)]) {
        piece.sql = file.sql.push(piece.sql) - 1;
      }
    }
    return defined;
  }

  // Each block is a function inside the one before, so an item's names hide its section's.
  function open(blocks) {
    const innermost = "return (source) => eval(source);";
    const nest = (inner, block) => `return (() => {${block}\n;${inner}})();`;
    return globalEval(`(() => {${blocks.reduceRight(nest, innermost)}})()`);
  }

  // Most files have no block. `eval` leaves nothing behind in its caller, so they share one scope.
  const withoutBlocks = open([]);

  function asSql(value) {
    const isPlain = (part) => ["string", "number", "boolean", "bigint"].includes(typeof part);
    if (value === null && scope.dialect === "bigquery") return "null";
    if ([value].flat(Infinity).every(isPlain)) return String(value).toWellFormed();
    const kind = value instanceof Promise ? "a promise" : show(value);
    throw new TypeError(`this gives ${kind}, and SQL takes text or a number`);
  }

  // Whether a source has the word `undefined`, other than to compare something with it.
  const spellsUndefined = (text) => /(?<![=!]=\s*\\?["']?)undefined/.test(text);

  // JavaScript joins a misspelt variable into a text as "undefined", and JSON drops its key.
  function checkDefined(value, key) {
    if (value === undefined || (typeof value === "string" && value.includes("undefined"))) {
      throw new TypeError(`${key} uses a value that is undefined: check the names of its variables`);
    }
    for (const [name, inner] of Object.entries(typeof value === "object" ? (value ?? {}) : {})) {
      if (!describing.has(name)) checkDefined(inner, Array.isArray(value) ? key : name);
    }
  }

  function evaluate(call, spells) {
    if (call.isNewOwner) {
      scopes.clear();
      realm = newRealm();
    }
    realms.enter(realm);
    if (!scopes.has(call.scope)) scopes.set(call.scope, { ...call.open, spells, references: [] });
    scope = scopes.get(call.scope);
    scope.isGenerated = false;
    globalThis.require = realms.requireFrom(scope.file);
    scope.evaluate ??= scope.blocks.length ? open(scope.blocks) : withoutBlocks;
    if (call.expression === undefined) return null;
    const given = scope.evaluate(`(${call.expression}\n)`);
    const value = call.raw ? given : asSql(given);
    if (!(spells || scope.spells || allowsUndefined)) checkDefined(value, "this");
    return value;
  }

  return (request) => {
    const call = parse(request);
    if (!call.explain) asked.clear();
    const spells = request.includes("undefined") && spellsUndefined(request);
    if (call.settings) allowsUndefined ||= spells;
    if (call.settings) start(call);
    for (const table of call.tables ?? []) tables.push(table);
    for (const [key, best] of call.matches ?? []) matches.set(key, best);
    if (call.share) share(call.share);
    if (call.explain) {
      const explanation = { logs, unknown, asked: [...asked], has_read_clock: hasReadClock };
      [logs, unknown] = [[], null];
      return stringify(explanation);
    }
    return stringify({
      actions: call.define && define(call.define),
      value: call.scope && evaluate(call, spells),
      is_generated: scope?.isGenerated,
      references: scope?.references.splice(0),
      logs: logs.splice(0),
      asked: [...asked],
      has_read_clock: hasReadClock,
      has_replaced_ref: isReplaced("ref") || isReplaced("resolve"),
    });
  };
}
