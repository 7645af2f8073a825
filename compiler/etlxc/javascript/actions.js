// Dataform's `publish`, `operate`, `assert`, `declare` and `test`. Each call gives what a .sqlx file
// would hold: a config, and pieces of SQL that are evaluated once every table is known.
() => {
  const METHODS = {
    common: "disabled hermetic description columns database schema",
    publish: "type protected uniqueKey materialized assertions",
    operate: "hasOutput",
    assert: "",
  };
  const FLAGS = new Set(["disabled", "protected", "materialized", "hasOutput"]);
  const NEWER_NAMES = { schema: "dataset", database: "project" };
  const isConfig = (value) => value && typeof value === "object" && !Array.isArray(value);
  // The modules whose actions are known. Each realm runs a module again.
  const collected = new Set();
  // Where new actions go, or null if none may be defined now.
  let sink = null;

  function begin(config, kind) {
    if (!sink) throw new Error("only a .js file in definitions/ can define an action");
    const { stack } = new Error();
    const action = { config: {}, stack, body: [], pre: [], post: [], where: [], inputs: {} };
    sink.push(action);
    const piece = (sql) => ({ sql, stack: new Error().stack });
    const append = (key, value) =>
      (action.config[key] = [action.config[key] ?? [], value ?? []].flat());
    const setters = {
      config({ preOperations, postOperations, ...rest }) {
        for (const [key, value] of Object.entries(rest)) {
          if (value === undefined) continue;
          // A copy, since the author may change the object for the next action.
          const copy = JSON.parse(JSON.stringify(value) ?? "null");
          if (["tags", "dependencies"].includes(key)) append(key, copy);
          else action.config[key] = copy;
        }
        if (preOperations) setters.preOps(preOperations);
        if (postOperations) setters.postOps(postOperations);
      },
      tags: (tags) => setters.config({ tags }),
      dependencies: (dependencies) => setters.config({ dependencies }),
      bigquery: (bigquery) => setters.config({ bigquery }),
      setDependOnDependencyAssertions: (value) =>
        setters.config({ dependOnDependencyAssertions: value }),
      preOps: (sql) => action.pre.push(piece(sql)),
      postOps: (sql) => action.post.push(piece(sql)),
      where: (sql) => (action.where = [piece(sql)]),
      query: (sql) => (action.body = [piece(sql)]),
    };
    if (kind === "operate") setters.queries = setters.query;
    if (kind === "test") {
      setters.expect = setters.query;
      setters.dataset = (dataset) => setters.config({ dataset });
      setters.input = (name, sql) => (action.inputs[[name].flat().join(".")] = piece(sql));
    }
    for (const key of `${METHODS.common} ${METHODS[kind] ?? ""}`.trim().split(" ")) {
      setters[key] = (value = FLAGS.has(key) || undefined) => {
        delete action.config[NEWER_NAMES[key]];
        setters.config({ [key]: value });
      };
    }
    setters.config(config);
    const builder = {};
    for (const [name, set] of Object.entries(setters)) {
      builder[name] = (...values) => (set(...values), builder);
    }
    return builder;
  }

  const define = (kind, type) => (name, second) => {
    if (typeof name !== "string" || !name) throw new TypeError(`${kind}() takes a name first`);
    const builder = begin({ type, name }, kind);
    return isConfig(second) ? builder.config(second) : second ? builder.query(second) : builder;
  };

  function collecting(list, work) {
    const outer = sink;
    sink = list;
    try {
      work();
    } finally {
      sink = outer;
    }
    return list;
  }

  return {
    api: {
      publish: define("publish", "view"),
      operate: define("operate", "operations"),
      assert: define("assert", "assertion"),
      test: define("test", "test"),
      declare: (config) => begin({ ...config, type: "declaration" }, "declare"),
      notebook: (config) => begin({ ...config, type: "notebook" }, "notebook"),
    },
    // The actions that `work` defines.
    collect: (work) => collecting([], work),
    aroundLoad(path, run) {
      if (collected.has(path)) return collecting([], run);
      if (sink) collected.add(path);
      return run();
    },
  };
}
