const assert = require("node:assert/strict");
const { test } = require("node:test");
const { keepRefusals } = require("../src/rename");

const position = { line: 3, character: 4 };

async function refuse(request, file) {
  const shown = [];
  const reply = await keepRefusals((message) => shown.push(message))(
    { method: `textDocument/${request}` },
    { textDocument: { uri: `file:///shop/${file}` }, position },
    undefined,
    () => Promise.reject(new Error("the name is taken")),
  );
  return [reply, ...shown];
}

test("a refused rename in Markdown is shown, and is an empty edit", async () => {
  const shown = "Cannot rename: the name is taken";
  const place = { range: { start: position, end: position }, placeholder: "(cannot be renamed)" };
  assert.deepEqual(await refuse("prepareRename", "sales.md"), [place, shown]);
  assert.deepEqual(await refuse("rename", "sales.md"), [{ changes: {} }, shown]);
});

test("other failures are left to VS Code", async () => {
  await assert.rejects(refuse("rename", "helpers.js"), /is taken/);
  await assert.rejects(refuse("hover", "sales.md"), /is taken/);
});
