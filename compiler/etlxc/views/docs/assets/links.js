// Every view has an address after the `#`, made of names, so that it outlasts a recompile.

const address = (...parts) => `#${parts.map(encodeURIComponent).join("/")}`;
const tableAddress = (table) => address("table", table.label);
const columnAddress = (column) => address("table", column.table.label, column.name);
const jobAddress = (job) => address("node", job.id);
const ownerAddress = (name) => address("owner", name);

function currentAddress() {
  try {
    return location.hash.slice(1).split("/").map(decodeURIComponent);
  } catch {
    return [location.hash.slice(1)]; // a link that was cut short in the middle of an escape
  }
}

const tableLink = (table) => h("a.name", { href: tableAddress(table) }, table.label);
const jobLink = (job) => h("a.name", { href: jobAddress(job) }, job.id);
const ownerLink = (name) => name && h("a.chip", { href: ownerAddress(name) }, name);

const prefixOf = ({ table }) => table.label + (isFile(table) ? " › " : ".");

function columnLink(column) {
  const table = muted(prefixOf(column));
  return h("a.name", { href: columnAddress(column) }, table, h("wbr"), column.name);
}
