// The code under test: a small client on the official SDK that survives the loss of its session.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

export class Shop {
  #url;
  #client;

  constructor(url) {
    this.#url = new URL(url);
  }

  async connect() {
    await this.#client?.close();
    this.#client = new Client({ name: "shop", version: "1.0.0" });
    await this.#client.connect(new StreamableHTTPClientTransport(this.#url));
  }

  async call(name, args, signal) {
    const send = async () => (await this.#client.callTool({ name, arguments: args }, { signal })).content[0].text;
    try {
      return await send();
    } catch (error) {
      // After a 404 the request was refused unread, so it is safe to send again. After any other error it is not.
      if (error.status !== 404) throw error;
      await this.connect();
      return send();
    }
  }

  async close() {
    // The session may be gone already, which is no reason to stay open.
    await this.#client?.transport?.terminateSession().catch(() => {});
    await this.#client?.close();
  }
}
