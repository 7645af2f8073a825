// When the server refuses a rename, VS Code silently tries its own rename for Markdown, which
// changes a heading and none of its uses. So in Markdown a refusal must look like an answer.

const HARMLESS_REPLIES = {
  "textDocument/prepareRename": ({ position }) => ({
    range: { start: position, end: position },
    placeholder: "(cannot be renamed)",
  }),
  "textDocument/rename": () => ({ changes: {} }),
};

/** The language client's `sendRequest` middleware. */
function keepRefusals(showError) {
  return async (type, params, token, next) => {
    try {
      return await next(type, params, token);
    } catch (error) {
      const reply = HARMLESS_REPLIES[type.method];
      if (!reply || !/\.(md|markdown)$/.test(params.textDocument.uri)) throw error;
      if (!token?.isCancellationRequested) showError(`Cannot rename: ${error.message}`);
      return reply(params);
    }
  };
}

module.exports = { keepRefusals };
