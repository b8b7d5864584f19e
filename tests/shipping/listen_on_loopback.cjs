// Preloaded into the conformance suite, whose servers would otherwise listen on every interface.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  if (typeof port !== "number") throw new Error("only listen(port, ...) can be confined to loopback");
  // With a host, Node binds only after a look-up, but the suite reads the port at once. So give it a bound socket.
  const handle = require("node:net")._createServerHandle("127.0.0.1", port, 4);
  if (typeof handle === "number") throw new Error(`cannot bind 127.0.0.1:${port} (${handle})`);
  return listen.call(this, handle, ...rest.filter((each) => typeof each === "function"));
};
