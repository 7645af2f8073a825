const { rates } = require("./lib/rates.json");
const { quoted } = require("sql-helpers");

module.exports = {
  regions: Object.keys(rates),
  gross: (column, region) => `${column} * ${rates[region]}`,
  label: (region) => quoted(region.toUpperCase()),
};
