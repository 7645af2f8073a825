// Finds the `etlxc` to start. The workspace may be a stranger's, so it has no say in this.

const { execFile } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const NAME = process.platform === "win32" ? "etlxc.exe" : "etlxc";
const LONGEST_START_MS = 60_000;

/**
 * Returns the program's full path, or throws an error that tells the user what to do.
 * @param {string} setting `etlxc.path`
 * @param {string} searchPath the value of PATH
 * @param {string[]} untrustedFolders no program in these is chosen
 */
function findProgram(setting, searchPath, untrustedFolders) {
  const candidates = setting
    ? [setting.replace(/^~(?=[/\\])/, os.homedir)]
    : searchPath.split(path.delimiter).map((folder) => path.join(folder, NAME));
  const found = candidates.filter(path.isAbsolute).filter(isProgram);
  const allowed = found.find((file) => !untrustedFolders.some((folder) => holds(folder, file)));
  if (allowed) return allowed;
  if (found.length) {
    throw new Error(`${found[0]} was not started: it is in a workspace that you have not trusted.`);
  }
  throw new Error(
    setting
      ? `The setting etlxc.path is not the full path of a program: ${setting}`
      : "etlxc is not on PATH. Install it with its lsp extra, or give its full path in etlxc.path.",
  );
}

function isProgram(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

/** A link in the folder counts wherever it leads, and so does a link that leads into the folder. */
function holds(folder, file) {
  if (!fs.existsSync(folder)) return false;
  const real = fs.realpathSync.native;
  const root = path.join(real(folder), path.sep);
  for (let part = file; part !== path.dirname(part); part = path.dirname(part)) {
    if (path.join(real(part), path.sep).startsWith(root)) return true;
  }
  return false;
}

/**
 * Runs the server with no input, and throws its own complaint, such as a missing extra.
 * The language client would only say that the connection was lost.
 */
function checkStarts({ command, args, options }) {
  return new Promise((resolve, reject) => {
    const finish = (error, _, stderr) => {
      if (!error) return resolve();
      const complaint = stderr.trim().split("\n").at(-1) || error.message;
      reject(new Error(`${command} did not start. ${complaint}`));
    };
    execFile(command, args, { ...options, timeout: LONGEST_START_MS }, finish).stdin.end();
  });
}

module.exports = { checkStarts, findProgram };
