// Runs the grammar in VS Code's own tokenizer, with VS Code's grammar for JavaScript.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { test } = require("node:test");
const oniguruma = require("vscode-oniguruma");
const { Registry } = require("vscode-textmate");

const GRAMMARS = {
  "source.sqlx": require("../sqlx/sqlx.tmLanguage.json"),
  "source.js": require("tm-grammars/grammars/javascript.json"),
};
const wasm = fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"));
const loading = new Registry({
  onigLib: oniguruma.loadWASM(wasm).then(() => oniguruma),
  loadGrammar: async (scope) => GRAMMARS[scope],
}).loadGrammar("source.sqlx");

// A file, and the start of the innermost scope of some of its words. "" is plain SQL.
const CASES = [
  ["select sum(t.end), 1.5e3, x1::date from t", {
    select: "keyword.other.sql", sum: "support.function.sql", end: "",
    "1.5e3": "constant.numeric.sql", "1::": "", date: "storage.type.sql",
  }],
  ['config {\n  type: "view", // a }\n  bigquery: {n: 1}\n}', {
    config: "keyword.control.block", type: "meta.object-literal.key.js",
    view: "string.quoted.double.js", "a }": "comment.line.double-slash.js", 1: "constant.numeric",
  }],
  ["config {} js { const f = (x) => { return `}${x}` } }", {
    js: "keyword.control.block", const: "storage.type.js", return: "keyword.control.flow.js",
  }],
  ["js {\n  let a = /}'/\n  let b = 1\n}", { "}'": "string.regexp.js" }],
  ['FROM ${ref({name: "a}"})} AS a', { ref: "entity.name.function.js", AS: "keyword.other.sql" }],
  ["${when(incremental(), `WHERE a > ${self()}`)}", {
    WHERE: "string.template.js", self: "entity.name.function.js",
  }],
  ["'a ${f('b')} c' `${g()}.t` \"${h()}\"", {
    f: "entity.name.function.js", " c": "string.quoted.sql",
    g: "entity.name.function.js", h: "entity.name.function.js",
  }],
  ["-- it's ${f(\n/* ${g(\njs { */ # don't", {
    f: "comment.line.sql", g: "comment.block.sql", js: "comment.block.sql", don: "comment.line.sql",
  }],
  ["'\\${f(' '-- g'", { f: "string.quoted.sql", g: "string.quoted.sql" }],
  ["'it''s', 'it\\'s', '\\', '''', '', x", { x: "" }],
  ["'''it's\nconfig {''' x \"\"\"a \" b\"\"\"", { config: "string.quoted.sql", x: "" }],
  ["pre_operations {\n  SET a = {'b': 1}\n  ---\n  DROP ${self()}\n}", {
    pre_operations: "keyword.control.block", "---": "keyword.control.separator",
    DROP: "keyword.other.sql", self: "entity.name.function.js",
  }],
  ['input "raw", "orders" { SELECT 1 }', { input: "keyword.control.block", raw: "string.quoted" }],
  ["SELECT\n  config,\n  js, input {'a': 1}", { config: "", js: "", input: "" }],
];

/** The scopes of each character. */
function tokenize(grammar, text) {
  let state = null;
  return text.split("\n").flatMap((line) => {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    state = ruleStack;
    const at = (column) => tokens.findLast((token) => token.startIndex <= column).scopes.slice(1);
    return Array.from({ length: line.length + 1 }, (_, column) => at(column));
  });
}

for (const [text, expected] of CASES) {
  test(JSON.stringify(text), async () => {
    const scopes = tokenize(await loading, `${text}\nSELECT`);
    for (const [word, scope] of Object.entries(expected)) {
      const found = scopes[text.indexOf(word)].at(-1) ?? "";
      assert.equal(scope ? found.slice(0, scope.length) : found, scope, `${word} is ${found}`);
    }
    assert.deepEqual(scopes.at(-2), ["keyword.other.sql"], "something was left open");
  });
}
