/// <reference lib="esnext.disposable" />

import type { EntryFilter, JournalEntry, Status, Verdict } from "./records.js";

export * from "./records.js";

/** A number with a unit, such as `250ms`, `5s` or `30m`. */
export type Duration = `${number}${"ms" | "s" | "m" | "h" | "d"}`;

/** A bundled name, `name:variant`, the path or `file:` URL of a profile file, or an inline profile. */
export type Profile = string | object;

/** A step of the profile language, such as `"expire_sessions"` or `{ release: "gate" }`. */
export type Step = string | object;

/** A rule of the profile language. With only a `name` and `do: null`, it removes that rule. */
export interface Rule {
  name?: string;
  when?: string | object;
  do: Step | readonly Step[] | null;
  [key: string]: unknown;
}

export interface StartOptions {
  /** Values for the profile's parameters. */
  params?: Readonly<Record<string, unknown>>;
  /** Decides all that is random. */
  seed?: number;
  /** A manual clock moves only by `advance`. */
  clock?: "real" | "manual";
  /** By default, one is made up. Session ids derive from it. */
  name?: string;
  /** Headers, parameters and keys whose values the journal hides, besides those that look like credentials. */
  redact?: readonly string[];
  /** Serves HTTPS. A profile that sets `server.tls` needs this too. */
  tls?: boolean;
  /**
   * The context that `node:test` or vitest passes to a test. The server then stops when the test ends, a failure shows
   * its timeline, and its verdicts take the test's other servers into account.
   */
  test?: { after: Function; diagnostic: Function } | { onTestFinished: Function; task: object };
  /** With `test`: whether a rule that never fired fails a test that would have passed. True by default. */
  mustFire?: boolean;
}

export type EntryKind = JournalEntry["kind"];

/** The entries that a filter with this `kind` can match. */
export type EntryOf<Kind> = Kind extends EntryKind ? Extract<JournalEntry, { kind: Kind }> : JournalEntry;

type KindPattern = EntryKind | `${string}*${string}`;

export interface WaitOptions extends EntryFilter {
  /** How many such entries, past ones included. 1 by default. */
  count?: number;
  /** In real time. `5s` by default. */
  timeout?: Duration;
}

/** A simulated MCP server that shares nothing with any other. */
export interface Simulator extends AsyncDisposable {
  readonly name: string;
  /** The URL for Streamable HTTP. */
  readonly url: string;
  /** The URL for the HTTP+SSE transport of 2024-11-05. */
  readonly sseUrl: string;
  /** The argv of a stdio server that is attached to this same server. */
  readonly command: [command: string, ...args: string[]];
  /** The PEM file of the authority that a client has to trust, or undefined without TLS. */
  readonly caFile: string | undefined;

  /** Runs steps of the profile language, up to their first wait. */
  do(...steps: Step[]): Promise<void>;
  /** Adds a rule after the others, or replaces the one of its name. Gives its name. */
  addRule(rule: Rule): Promise<string>;
  /** Starts over at the same URL. Open responses are cut; added rules and the journal are gone. */
  reset(): Promise<void>;
  /** Moves a manual clock, running all that falls due. The client's own timers do not move. */
  advance(by: Duration): Promise<void>;
  /** Gives the `count`th such entry, past or future. Its `TimeoutError` shows what did happen. */
  waitFor<Kind extends KindPattern = "*">(method: string, options?: WaitOptions & { kind?: Kind }): Promise<EntryOf<Kind>>;
  waitFor<Kind extends KindPattern = "*">(options: WaitOptions & { kind?: Kind }): Promise<EntryOf<Kind>>;
  /** Every entry so far, or those that match. */
  journal<Kind extends KindPattern = "*">(filter?: EntryFilter & { kind?: Kind }): Promise<EntryOf<Kind>[]>;
  /** A valid token for a server with `auth`, by default with every scope. */
  accessToken(scopes?: string | readonly string[]): Promise<string>;
  /** The journal as text. */
  timeline(): Promise<string>;
  /** Sessions, the named state, executions, and which rules have fired. */
  status(): Promise<Status>;
  /** How often the tool's work was done, whether or not its reply arrived. A name that looks misspelt is a `TypeError`. */
  executions(tool: string): Promise<number>;
  /** The rules that should have fired and have not, each with the reason. */
  unfired(): Promise<Record<string, string>>;
  /** One verdict on the client for each check. */
  verdicts(): Promise<Verdict[]>;
  /** Rejects with an `AssertionError`, which holds the timeline, on a `fail`, or with `strict` on a `warn`. */
  assertClientOk(options?: { strict?: boolean; ignore?: string | readonly string[] }): Promise<void>;
  /** Stops the server. Its journal and verdicts stay readable. Rejects if the simulator itself had an error. */
  stop(): Promise<void>;
}

/** Starts a server from a profile, or from a list of profiles to combine. The default is `healthy`. */
export function start(profile?: Profile | readonly Profile[], options?: StartOptions): Promise<Simulator>;

/** A profile, a rule, a step or an option of `start` is wrong. */
export class ProfileError extends Error {}

/** The simulator is missing, cannot be reached, had an internal error, or cannot do what was asked. */
export class SimulatorError extends Error {}

/** What `waitFor` awaited did not happen. */
export class TimeoutError extends Error {}

// Keeps the types above that have no `export` private.
export {};
