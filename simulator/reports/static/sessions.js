// What each session negotiated, as the client was told it, and what it lacks that the one before it had.
// Any part of a message may be of any type: clients have bugs, and rules edit replies.

import { visible } from "./format.js";

const META = "io.modelcontextprotocol/";
const HANDSHAKES = new Set(["initialize", "server/discover"]);
const TELLING = new Set([...HANDSHAKES, "tools/list", "resources/subscribe", "resources/unsubscribe"]);

export class Sessions {
  /** By number. The stateless revision has no sessions, and all its clients share number 0. */
  byNumber = new Map();
  #latestOfClient = new Map();

  /** `request` is the first row of the row's exchange. */
  note(row, request) {
    const session = this.byNumber.get(row.session ?? 0) ?? this.#begin(row, request);
    if (!session) return;
    if (row.kind === "received") session.lastHeard = row.seq;
    if (row.kind === "session") {
      session.status = row.event === "opened" ? "open" : row.event;
      session.cause = JSON.parse(row.entry).cause;
    } else if (row.kind === "subscription") {
      for (const uri of JSON.parse(row.entry).uris) session.subscriptions.set(visible(uri), "dropped");
    } else if (row.kind === "sent" && row.method === "notifications/subscriptions/acknowledged") {
      const uris = messageOf(row)?.params?.notifications?.resourceSubscriptions;
      for (const uri of Array.isArray(uris) ? uris : []) session.subscriptions.set(visible(uri), "active");
    } else if (row.kind === "sent" && row.type === "response" && TELLING.has(request.method)) {
      noteReply(session, request.method, messageOf(request)?.params ?? {}, messageOf(row)?.result);
    }
  }

  #begin(row, request) {
    // Without a session, only a stateless request that succeeds counts: a refused probe negotiates nothing.
    if (row.session === undefined && (row.kind !== "sent" || !row.type || row.failed)) return undefined;
    const { era, message } = JSON.parse(request.entry);
    if (row.session === undefined && era !== "stateless") return undefined;
    const meta = message?.params?._meta;
    const info = message?.params?.clientInfo ?? meta?.[`${META}clientInfo`];
    const number = row.session ?? 0;
    const client = info?.name === undefined ? "unknown client" : visible(info.name, 200);
    const session = {
      number,
      client,
      clientVersion: info?.version === undefined ? "" : visible(info.version, 40),
      transport: row.transport,
      status: !number ? "stateless" : request.method === "initialize" ? "opening" : "open",
      revision: number ? undefined : meta?.[`${META}protocolVersion`],
      subscriptions: new Map(),
      first: request.seq,
      lastHeard: request.seq,
      previous: number ? this.#latestOfClient.get(client) : undefined,
    };
    if (number) this.#latestOfClient.set(client, session);
    this.byNumber.set(number, session);
    return session;
  }
}

function messageOf(row) {
  return JSON.parse(row.entry).message;
}

function noteReply(session, method, params, result) {
  if (result === undefined) {
    if (session.status === "opening") session.status = "refused";
  } else if (HANDSHAKES.has(method)) {
    // A second discovery is the nearest thing to a reconnect where there are no sessions.
    if (!session.number && session.capabilities) session.previous ??= { ...session, subscriptions: new Map() };
    session.revision = result?.protocolVersion ?? session.revision;
    session.capabilities = capabilityNames(result?.capabilities);
  } else if (method === "tools/list" && Array.isArray(result?.tools)) {
    const earlier = params.cursor === undefined ? [] : (session.listing ?? []);
    session.listing = [
      ...new Set([...earlier, ...result.tools.map((tool) => visible(tool?.name ?? "(no name)", 200))]),
    ];
    if (result.nextCursor == null) session.tools = session.listing;
  } else if (method === "resources/subscribe") {
    session.subscriptions.set(visible(params.uri), "active");
  } else if (method === "resources/unsubscribe") {
    session.subscriptions.delete(visible(params.uri));
  }
}

/** `["resources", "resources.subscribe", ...]` */
function capabilityNames(capabilities) {
  const members = (value) => (value && typeof value === "object" ? Object.entries(value) : []);
  return members(capabilities).flatMap(([name, options]) => [
    visible(name),
    ...members(options).flatMap(([option, value]) => (value === true ? [visible(`${name}.${option}`)] : [])),
  ]);
}

/** What the same client had in its session before, and has not in this one. */
export function lossesOf(session) {
  const { previous } = session;
  // One that is still in use is a sibling in a pool, and nothing has reconnected.
  const isSibling = previous?.status === "open" && previous.lastHeard > session.first;
  if (!previous || isSibling || !session.capabilities) return [];
  const missing = (before = [], now) => (now ? before.filter((name) => !now.includes(name)) : []);
  const capabilities = missing(previous.capabilities, session.capabilities);
  const isImplied = (name) => name.includes(".") && capabilities.includes(name.split(".")[0]);
  const hasOtherRevision = previous.revision !== undefined && previous.revision !== session.revision;
  return [
    ...(hasOtherRevision ? [`revision ${visible(previous.revision, 40)}`] : []),
    ...capabilities.filter((name) => !isImplied(name)),
    ...missing(previous.tools, session.tools).map((name) => `tool ${name}`),
    ...missing([...previous.subscriptions.keys()], [...session.subscriptions.keys()]).map((uri) => `updates of ${uri}`),
  ];
}
