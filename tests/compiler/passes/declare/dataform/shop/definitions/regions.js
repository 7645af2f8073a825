money.regions.forEach((region) => {
  publish(`orders_${region}`, { type: "table", tags: ["regions"] })
    .query(
      (ctx) => `
SELECT id, ${money.gross("amount", region)} AS gross, ${money.label(region)} AS region
FROM ${ctx.ref("marts", "orders")}
WHERE region = '${region}'`,
    )
    .postOps((ctx) => [`DELETE FROM ${ctx.self()} WHERE gross < 0`]);
});

publish("town_names", (ctx) => `SELECT name FROM ${ctx.ref("public-data", "geo", "towns")}`)
  .schema("geo")
  .description("Every town.");

assert("no_refunds").query((ctx) => `SELECT * FROM ${ctx.ref("marts", "orders")} WHERE amount < 0`);
assert("few_towns", (ctx) => `SELECT 1 AS n FROM ${ctx.ref("town_names")} WHERE name = ''`);

operate("audit")
  .hasOutput(true)
  .dependencies([{ name: "town_names", includeDependentAssertions: true }, "orders_north"])
  .queries((ctx) => [
    `CREATE OR REPLACE TABLE ${ctx.self()} AS SELECT '${ctx.resolve("off")}' AS skipped`,
    `INSERT INTO ${ctx.self()} VALUES ('${dataform.projectConfig.defaultDatabase}')`,
  ]);

test("north is doubled")
  .dataset("orders_north")
  .input(["marts", "orders"], `SELECT 1 AS id, 4 AS amount, 'north' AS region`)
  .expect(`SELECT 1 AS id, 8 AS gross, 'NORTH' AS region`);
