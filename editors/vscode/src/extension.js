// Starts `etlxc lsp`, and starts it again when the way to start it changes.

const { commands, window, workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");
const { checkStarts, findProgram } = require("./program");
const { keepRefusals } = require("./rename");

// By name, since another extension may claim `.sqlx` for a language of its own.
const SOURCES = [{ scheme: "file", pattern: "**/*.{md,markdown,sqlx,sql,js,yaml}" }];

let client;
let restarting = Promise.resolve();

function activate(context) {
  const outputChannel = window.createOutputChannel("etlxc", { log: true });
  const restart = () => {
    restarting = restarting
      .then(stop)
      .then(() => start(context.extensionPath, outputChannel))
      .catch(showFailure);
  };
  context.subscriptions.push(
    outputChannel,
    commands.registerCommand("etlxc.restart", restart),
    workspace.onDidGrantWorkspaceTrust(restart),
    workspace.onDidChangeWorkspaceFolders(restart),
    workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("etlxc") && restart()),
  );
  restart();
}

/** `cwd` is outside the workspace, whose files could otherwise steer a shim such as pyenv's. */
async function start(cwd, outputChannel) {
  const settings = workspace.getConfiguration("etlxc");
  const folders = (workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
  const untrusted = workspace.isTrusted ? [] : folders;
  const command = findProgram(settings.get("path"), process.env.PATH ?? "", untrusted);
  const args = settings
    .get("arguments")
    .map((argument) => argument.replaceAll("${workspaceFolder}", () => folders[0] ?? cwd));
  outputChannel.info(`Starting ${command}`);
  const server = { command, args: ["lsp", ...args], options: { cwd } };
  await checkStarts(server);
  client = new LanguageClient("etlxc", server, {
    documentSelector: SOURCES,
    middleware: { sendRequest: keepRefusals(window.showErrorMessage) },
    outputChannel,
  });
  await client.start();
}

async function stop() {
  // A server that failed to start, or that hangs, must not prevent the next start.
  await client?.dispose().catch(() => {});
  client = undefined;
}

function showFailure(error) {
  window.showErrorMessage(error.message, "Open settings").then((chosen) => {
    if (chosen) commands.executeCommand("workbench.action.openSettings", "etlxc");
  });
}

module.exports = { activate, deactivate: () => restarting.then(stop) };
