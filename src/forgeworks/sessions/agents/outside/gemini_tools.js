#!/usr/bin/env node
// Gemini CLI starts no MCP client in a folder that it does not trust, and in one that it trusts it runs the
// repository's settings. So this is its client: with no argument it lists the tools, and with one it calls that.
const [name] = process.argv.slice(2);
const socket = require("net").connect(process.env.FORGEWORKS_MCP_SOCKET);
const send = (message) => socket.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");

function ask() {
  send({ method: "notifications/initialized" });
  if (!name) return send({ id: "asked", method: "tools/list" });
  const given = JSON.parse(require("fs").readFileSync(0, "utf8"));
  send({ id: "asked", method: "tools/call", params: { name, arguments: given } });
}

function report({ result, error }) {
  const declared = (tool) => ({ ...tool, parametersJsonSchema: tool.inputSchema });
  const text = error?.message ?? (name ? result.content[0].text : JSON.stringify(result.tools.map(declared)));
  process.stdout.write(text);
  process.exitCode = error || result.isError ? 1 : 0;
  socket.end();
}

require("readline")
  .createInterface(socket)
  .on("line", (line) => {
    const message = JSON.parse(line);
    if (message.id === "hello") ask();
    if (message.id === "asked") report(message);
  });
const clientInfo = { name: "gemini", version: "1" };
send({ id: "hello", method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo } });
