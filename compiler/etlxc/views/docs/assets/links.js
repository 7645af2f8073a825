// Each view has an address such as `#table/trips/fare` or `#dictionary?q=tip`. It is made of names,
// so a link still works after the page is generated again.

const address = (...parts) => `#${parts.map(encodeURIComponent).join("/")}`;
const tableAddress = (table) => address("table", table.label);
const columnAddress = (column) => address("table", column.table.label, column.name);
const jobAddress = (job) => address("node", job.id);
const ownerAddress = (name) => address("owner", name);

const currentPath = () => location.hash.slice(1).split("?")[0];
const currentQuery = () => new URLSearchParams(location.hash.slice(1 + currentPath().length));

function currentAddress() {
  try {
    return currentPath().split("/").map(decodeURIComponent);
  } catch {
    return [currentPath()]; // The link was cut off in the middle of a percent escape.
  }
}

/** Changes the part after `?`, without adding an entry to the history. */
function setQuery(query) {
  history.replaceState(history.state, "", `#${currentPath()}${query.size ? "?" : ""}${query}`);
}

const tableLink = (table) => h("a.name", { href: tableAddress(table) }, table.label);
const jobLink = (job) => h("a.name", { href: jobAddress(job) }, job.id);
const ownerLink = (name) => name && h("a.chip", { href: ownerAddress(name) }, name);

const prefixOf = ({ table }) => table.label + (isFile(table) ? " › " : ".");

function columnLink(column) {
  const table = muted(prefixOf(column));
  return h("a.name", { href: columnAddress(column) }, table, h("wbr"), column.name);
}
