// Starts `wfc lsp`, which does all the work.

const os = require("node:os");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const DOCUMENTS = [
  "**/*.{workflow,wfc,scenario}.{yaml,yml,json}",
  "**/wfc.toml",
  "**/.kiro/**",
  "**/*.{md,txt}", // Any of these may be a recipe's prompt file.
];

let client;

async function start() {
  const command = vscode.workspace.getConfiguration("wfc").get("path");
  // Not in the workspace, where a program of the same name might be found first.
  const server = { command, args: ["lsp"], options: { cwd: os.homedir() } };
  client = new LanguageClient("wfc", "wfc", server, {
    documentSelector: DOCUMENTS.map((pattern) => ({ scheme: "file", pattern })),
    synchronize: { fileEvents: DOCUMENTS.map((pattern) => vscode.workspace.createFileSystemWatcher(pattern)) },
  });
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(`Cannot start "${command} lsp". Install wfc, or set wfc.path in your user settings.`);
  }
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("wfc") && stop().then(start)),
  );
  return start();
};

exports.deactivate = stop;
