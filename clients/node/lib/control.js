// Calls to the control API. They do not use `fetch`, which tests often replace and which gives up after five minutes.
"use strict";

const { readFileSync } = require("node:fs");
const { text: readText } = require("node:stream/consumers");

const { SimulatorError, TimeoutError } = require("./errors.js");

class Control {
  #url;
  #token;
  #explainSilence;
  #caFile;

  // `explainSilence` gives the likely cause when the API cannot be reached.
  constructor(url, token, explainSilence, caFile) {
    this.#caFile = caFile;
    this.#url = url.replace(/\/+$/, "");
    this.#token = token;
    this.#explainSilence = explainSilence;
  }

  // Gives the response's JSON, or its text. A `Refusal` is thrown if the API finds fault with `body`.
  async call(verb, path, body, Refusal = TypeError) {
    const payload = body === undefined ? undefined : JSON.stringify(body, refuseWhatJsonLoses);
    let response;
    try {
      response = await this.#send(verb, path, payload);
    } catch (cause) {
      const reason = `cannot reach ${this.#url} (${cause.code ?? cause.message})`;
      throw new SimulatorError(`${reason}. ${this.#explainSilence()}`, { cause });
    }
    const { status, type, text } = response;
    const content = type.startsWith("application/json") && text ? JSON.parse(text) : text;
    if (status < 300) return content;
    if (status === 401) {
      const problem = this.#token ? "refused the token in" : "needs its token in";
      throw new SimulatorError(`${this.#url} ${problem} MCP_SIMULATOR_TOKEN`);
    }
    if (typeof content.detail !== "string") {
      throw new SimulatorError(`${verb} ${this.#url}/${path} gave HTTP ${status}: ${text.slice(0, 200)}`);
    }
    throw new ({ 408: TimeoutError, 422: Refusal }[status] ?? SimulatorError)(content.detail);
  }

  async #send(method, path, payload) {
    const { request } = this.#url.startsWith("https:") ? require("node:https") : require("node:http");
    const headers = {};
    if (payload !== undefined) headers["content-type"] = "application/json";
    if (this.#token) headers.authorization = `Bearer ${this.#token}`;
    const ca = this.#caFile && this.#url.startsWith("https:") ? readFileSync(this.#caFile) : undefined;
    const response = await new Promise((resolve, reject) => {
      // With no agent, no connection outlives its call, and the global agent's proxy and limits do not apply.
      request(`${this.#url}/${path}`, { method, headers, ca, agent: false }, resolve).on("error", reject).end(payload);
    });
    return { status: response.statusCode, type: response.headers["content-type"] ?? "", text: await readText(response) };
  }
}

// JSON would drop these, or make `null` or `{}` of them, and the server would run a script that nobody wrote.
function refuseWhatJsonLoses(key, value) {
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  const isKept = ["Object", "Array", "String", "Boolean", "Null", "Undefined"].includes(kind) || Number.isFinite(value);
  if (isKept) return value;
  const found = kind === "Number" ? value : `a value of type ${kind}`;
  throw new TypeError(`\`${key}\` is ${found}, but the server is another process and can be sent only JSON`);
}

module.exports = { Control };
