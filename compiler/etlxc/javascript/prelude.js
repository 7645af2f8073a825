// The built-ins. The value of this script is the one function that the compiler calls.
// With a time limit set QuickJS cannot call Python, so everything passes as JSON.
(() => {
  const { parse, stringify } = JSON;
  const globalEval = (0, eval);
  const scopes = new Map();
  const tables = new Map();
  let scope = null;
  let logs = [];
  let unknown = null;
  let projectSpellsUndefined = false;
  const describing = new Set(["description", "columns", "meta", "bigquery", "labels"]);

  // The same sources must give the same plan: no clock, no randomness, no time zone.
  const forbid = (what) => () => {
    throw new Error(`${what} would make the plan differ from one compile to the next`);
  };
  const RealDate = Date;
  const hasZone = /(Z|GMT|UTC|:\d\d(\.\d+)?\s*[+-]\d\d:?\d\d)/i;
  const isoTime = /^\d{4}-\d\d-\d\d[T ]\d/;
  const parseDate = (text) =>
    RealDate.parse(
      hasZone.test(text) || /^[\d-]{4,10}$/.test(text)
        ? text
        : text + (isoTime.test(text) ? "Z" : " UTC"),
    );
  const UtcDate = function Date(...parts) {
    if (!new.target || parts.length === 0) forbid("the current date")();
    const [only] = parts;
    const time =
      parts.length > 1 ? RealDate.UTC(...parts) : typeof only === "string" ? parseDate(only) : only;
    return Reflect.construct(RealDate, [time], new.target);
  };
  const dates = RealDate.prototype;
  Object.assign(UtcDate, { prototype: dates, UTC: RealDate.UTC, parse: parseDate });
  UtcDate.now = forbid("Date.now()");
  dates.constructor = globalThis.Date = UtcDate;
  for (const name of Object.getOwnPropertyNames(dates)) {
    if (/^[gs]etUTC/.test(name)) dates[name.replace("UTC", "")] = dates[name];
    if (/^to(Locale)?(Date|Time)?String$/.test(name)) dates[name] = dates.toUTCString;
  }
  dates.getTimezoneOffset = () => 0;
  delete dates.getYear;
  delete dates.setYear;
  Math.random = forbid("Math.random()");
  for (const name of ["performance", "Atomics", "WeakRef", "FinalizationRegistry"]) {
    Object.defineProperty(globalThis, name, { get: forbid(name) });
  }

  const show = (value) =>
    typeof value === "object" && !(value instanceof Error) ? stringify(value) : String(value);
  const log = (...values) => {
    if (logs.length < 1000) logs.push(values.map(show).join(" ").slice(0, 10000).toWellFormed());
  };
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  function own() {
    if (!scope.self) throw new Error("there is no table here to name");
    return scope.self;
  }

  function lookUp(parts, depends) {
    const given = parts.flat();
    const { name, schema } =
      typeof given[0] === "object" ? given[0] : { name: given.at(-1), schema: given.at(-2) };
    // The keys and their ranks come from sql/names.py.
    const typed = schema ? `${schema}.${name}` : String(name);
    const key = typed.replace(/[A-Z]/g, (letter) => letter.toLowerCase()).replaceAll('"', "");
    const named = tables.get(key) ?? [];
    const rank = (table) => 2 * table.keys[key] + table.yields;
    const best = named.filter((table) => rank(table) === Math.min(...named.map(rank)));
    if (best.length !== 1) {
      unknown = { name: String(name), candidates: best.map((table) => table.index) };
      throw new Error(`no single table is named ${name}`);
    }
    const [table] = best;
    const isForeign = table.store !== own().store;
    scope.references.push([table.index, depends, isForeign]);
    return isForeign ? table.foreign : table.local;
  }

  const builtIns = {
    ref: (...parts) => lookUp(parts, true),
    resolve: (...parts) => lookUp(parts, false),
    self: () => own().local,
    name: () => own().name,
    schema: () => own().schema,
    database: () => own().database,
    incremental: () => scope.incremental,
    when: (test, then, otherwise = "") => (test ? then : otherwise),
  };
  Object.assign(globalThis, builtIns, { ctx: builtIns });

  function defineIncludes(sources) {
    const modules = new Map();
    const load = (path) => {
      if (!modules.has(path)) {
        const module = { exports: {} };
        modules.set(path, module);
        try {
          const run = globalEval(`(function (module, exports, require) {${sources[path]}\n})`);
          run(module, module.exports, requireFrom(path));
        } catch (error) {
          modules.delete(path);
          throw error;
        }
      }
      return modules.get(path).exports;
    };
    const requireFrom = (from) => (request) => {
      const path = request.startsWith(".") ? from.split("/").slice(0, -1) : [];
      for (const step of request.replace(/\.js$/, "").split("/")) {
        if (step === "..") path.pop();
        else if (step !== ".") path.push(step);
      }
      if (!Object.hasOwn(sources, path.join("/"))) {
        throw new Error(`cannot load ${request}: only the modules in includes/ exist`);
      }
      return load(path.join("/"));
    };
    globalThis.require = requireFrom("");
    for (const path of Object.keys(sources)) {
      const [, name, nested] = path.split("/");
      if (!nested) Object.defineProperty(globalThis, name, { get: () => load(path) });
    }
  }

  // Each block is a function inside the one before, so an item's names hide its section's.
  function open(blocks) {
    const innermost = "return (source) => eval(source);";
    const nest = (inner, block) => `return (() => {${block}\n;${inner}})();`;
    return globalEval(`(() => {${blocks.reduceRight(nest, innermost)}})()`);
  }

  function asSql(value) {
    const isPlain = (part) => ["string", "number", "boolean", "bigint"].includes(typeof part);
    if ([value].flat().every(isPlain)) return String(value).toWellFormed();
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

  return (request) => {
    const call = parse(request);
    const spells = request.includes("undefined") && spellsUndefined(request);
    if (call.settings || call.tables) projectSpellsUndefined ||= spells;
    if (call.settings) {
      globalThis.vars = call.settings.vars;
      globalThis.dataform = { projectConfig: call.settings };
      defineIncludes(call.includes);
    }
    for (const table of call.tables ?? []) {
      for (const key in table.keys) tables.set(key, [...(tables.get(key) ?? []), table]);
    }
    if (call.explain) {
      const explanation = stringify({ logs, unknown });
      [logs, unknown] = [[], null];
      return explanation;
    }
    let value = null;
    if (call.scope !== undefined) {
      scope = scopes.get(call.scope) ?? { ...call.open, spells, references: [] };
      scope.evaluate ??= open(scope.blocks.splice(0));
      // A `config` is read once, and keeping each would fill the engine's memory.
      if (!call.raw) scopes.set(call.scope, scope);
      if (call.expression !== undefined) {
        value = scope.evaluate(`(${call.expression}\n)`);
        value = call.raw ? value : asSql(value);
        if (!(spells || scope.spells || projectSpellsUndefined)) checkDefined(value, "this");
      }
    }
    return stringify({ value, references: scope?.references.splice(0) ?? [], logs: logs.splice(0) });
  };
})();
