// Only compiled. Each `@ts-expect-error` shows that the types refuse a mistake.
import { test } from "node:test";

import { type JournalEntry, ProfileError, start, type Verdict } from "mcp-simulator";

import type { components } from "./control-api.js";

test("types", async (t) => {
  await using server = await start(["session-expiry", { rules: [] }], { clock: "manual", test: t });
  const occurrence: number = (await server.waitFor({ kind: "rule", timeout: "1m" })).occurrence;
  const tool: string = (await server.waitFor("tools/call", { count: 2 })).message.params.name;
  const channels: string[] = (await server.journal({ kind: "sent" })).map((entry) => entry.channel);
  const command: string = server.command[0];
  // @ts-expect-error
  await server.advance(30);
  // @ts-expect-error
  await server.journal({ kind: "recieved" });
  // @ts-expect-error
  (await server.journal())[0].channel;
  // @ts-expect-error
  await start("healthy", { clock: "fake" });
  // @ts-expect-error
  (await server.verdicts())[0].verdict === "failed";
  throw new ProfileError([occurrence, tool, channels, command].join());
});

// What a generator makes of the OpenAPI document is as exact as the package's own types.
export function generated(entry: components["schemas"]["JournalEntry"], verdict: components["schemas"]["Verdict"]) {
  const same: [JournalEntry, Verdict] = [entry, verdict];
  // @ts-expect-error
  entry.occurrence;
  return entry.kind === "rule" ? entry.occurrence.toFixed() : same;
}
