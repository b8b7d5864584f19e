// aimock's MCP mock with an echo tool, on a free loopback port. Prints its URL.
import { createRequire } from "node:module";

const { MCPMock } = createRequire(`${process.argv[2]}/`)("@copilotkit/aimock/mcp");

const mock = new MCPMock({ host: "127.0.0.1", port: 0 });
mock.addTool({
  name: "echo",
  inputSchema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
});
mock.onToolCall("echo", ({ text }) => text);
console.log(`${await mock.start()}/mcp`);
