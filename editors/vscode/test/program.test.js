const assert = require("node:assert/strict");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, test } = require("node:test");
const manifest = require("../package.json");
const { checkStarts, findProgram } = require("../src/program");

const root = fs.mkdtempSync(path.join(os.tmpdir(), "etlxc-"));
const at = (name) => path.join(root, name);
const searchPath = (...folders) => folders.map(at).join(path.delimiter);
after(() => fs.rmSync(root, { recursive: true }));

for (const folder of ["shop", "shop/bin", "shop-tools", "data"]) {
  fs.mkdirSync(at(folder));
  fs.writeFileSync(at(`${folder}/etlxc`), "", { mode: folder === "data" ? 0o644 : 0o755 });
}
fs.symlinkSync(at("shop"), at("link-to-shop"));
fs.symlinkSync(at("shop/bin"), at("link-to-bin"));
fs.symlinkSync(at("shop-tools"), at("shop/link-out"));
process.chdir(at("shop"));

test("the first program on PATH is chosen", () => {
  const found = findProgram("", searchPath("missing", "data", "shop/bin", "shop-tools"), []);
  assert.equal(found, at("shop/bin/etlxc"));
});

test("the setting comes before PATH, and may begin with ~", () => {
  process.env.HOME = root;
  assert.equal(findProgram("~/shop-tools/etlxc", searchPath("shop"), []), at("shop-tools/etlxc"));
});

test("nothing is looked for in the working folder", () => {
  assert.throws(() => findProgram("", ["", ".", "bin"].join(path.delimiter), []), /not on PATH/);
  for (const setting of ["etlxc", "./etlxc", "bin/etlxc"]) {
    assert.throws(() => findProgram(setting, searchPath("shop-tools"), []), /not the full path/);
  }
});

for (const workspace of ["shop", "link-to-shop"]) {
  for (const folder of ["shop", "shop/bin", "link-to-shop/bin", "link-to-bin", "shop/link-out"]) {
    test(`${folder} is passed over while ${workspace} is not trusted`, () => {
      const untrusted = [at("missing"), at(workspace)];
      const found = findProgram("", searchPath(folder, "shop-tools"), untrusted);
      assert.equal(found, at("shop-tools/etlxc"));
      assert.throws(() => findProgram(at(`${folder}/etlxc`), "", untrusted), /not trusted/);
    });
  }
}

test("a server that cannot start is reported in its own words", async () => {
  const check = (script) => checkStarts({ command: "/bin/sh", args: ["-c", script] });
  await check("cat");
  const failing = "echo Usage >&2; echo 'Error: no extra' >&2; exit 2";
  await assert.rejects(check(failing), { message: "/bin/sh did not start. Error: no extra" });
});

test("no workspace sets the program, and only a trusted one sets anything else", () => {
  const { "etlxc.path": program, ...others } = manifest.contributes.configuration.properties;
  assert.equal(program.scope, "machine");
  const { restrictedConfigurations } = manifest.capabilities.untrustedWorkspaces;
  assert.deepEqual(restrictedConfigurations, Object.keys(others));
});
