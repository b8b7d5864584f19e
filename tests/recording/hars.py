"""Builds HAR files of a small shop's traffic, entry by entry."""

import json
from itertools import count

URL = "https://shop.example/mcp"
ORDER = {"name": "get_order", "description": "Finds an order.", "inputSchema": {"type": "object"}}
REFUND = {"name": "refund", "inputSchema": {"type": "object"}}
EVERYTHING = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}}


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def events(*messages):
    return "".join(f"event: message\ndata: {json.dumps(each)}\n\n" for each in messages)


def pairs(headers):
    return [{"name": name, "value": value} for name, value in headers.items()]


class Har:
    def __init__(self, url=URL, *, streams=False):
        self.url, self.streams, self.entries = url, streams, []
        self.headers = {"Accept": "application/json, text/event-stream"}
        self._ids, self._sessions = count(1), count(1)

    @property
    def json(self):
        return {"log": {"version": "1.2", "creator": {"name": "test"}, "entries": self.entries}}

    def add(self, verb, sent=None, *, status=200, body="", kind="application/json", headers=None, ms=20, **more):
        """`more` goes in the response, but for `url`."""
        request = {"method": verb, "url": more.pop("url", self.url), "headers": pairs(self.headers)}
        if sent is not None:
            request["postData"] = {"text": sent if isinstance(sent, str) else json.dumps(sent)}
        content = {"size": len(body), "mimeType": kind, "text": body}
        response = {"status": status, "headers": pairs({"Content-Type": kind, **(headers or {})}), "content": content}
        entry = {"time": ms, "timings": {"wait": ms, "receive": -1}, "request": request, "response": response | more}
        self.entries.append(entry)
        return entry

    def ask(self, method, params=None, result=None, *, error=None, before=(), **options):
        sent = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params or {}}
        if result is not None or error is not None:
            reply = {"jsonrpc": "2.0", "id": sent["id"]} | ({"error": error} if error else {"result": result})
            is_stream = self.streams or before
            options = {"body": events(*before, reply), "kind": "text/event-stream"} | options if is_stream else options
            options.setdefault("body", json.dumps(reply))
        return self.add("POST", sent, **options)

    def connect(self, capabilities=None, *, tools=(ORDER,), version="2025-11-25", **options):
        self.headers.pop("Mcp-Session-Id", None)
        client = {"elicitation": {}}
        params = {"protocolVersion": version, "capabilities": client, "clientInfo": {"name": "app", "version": "1"}}
        info = {"name": "shop", "version": "2.1", "title": "The Shop"}
        result = {"protocolVersion": version, "capabilities": capabilities or {"tools": {}}, "serverInfo": info}
        named = {"Mcp-Session-Id": f"session-{next(self._sessions)}"}
        self.ask("initialize", params, result | {"instructions": "Be kind."}, headers=named, **options)
        self.headers |= named | {"MCP-Protocol-Version": version}
        self.add("POST", {"jsonrpc": "2.0", "method": "notifications/initialized"}, status=202)
        if tools is not None:
            self.ask("tools/list", {}, {"tools": list(tools)})
        return self

    def call(self, order, result=None, **options):
        """Gets an order. `result` may be its text."""
        params = {"name": "get_order", "arguments": order if isinstance(order, dict) else {"id": order}}
        params["_meta"] = {"progressToken": "p"}
        return self.ask("tools/call", params, text(result) if isinstance(result, str) else result, **options)
