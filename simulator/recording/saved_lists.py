"""Makes a capture of a server's lists that were saved with no traffic round them."""

from simulator.profile.printouts import read_saved_lists
from simulator.protocol.jsonrpc import Json, decode, encode, request
from simulator.protocol.revisions import of_era
from simulator.recording.capture import LISTS, Capture, CaptureError, Request, Response, as_list, as_object


def capture_of_saved_lists(text: str, source: str) -> Capture:
    """Raise ProfileError if the text holds no list, and CaptureError if it is a profile."""
    capture = Capture()
    document = decode(encode(read_saved_lists(text, source, capture.notes)))
    capture.notes = [each.partition(": note: ")[2] for each in capture.notes]
    if others := sorted(document.keys() - {"server", "tools", "resources", "prompts"}):
        raise CaptureError(f"has `{others[0]}`, so it is a profile already; use it with -p")
    if section := next((name for name in ("tools", "resources", "prompts") if as_object(document.get(name))), None):
        raise CaptureError(f"has `{section}` as a mapping, so it is a profile already; use it with -p")
    if server := {key: str(value).replace("$${", "${") for key, value in as_object(document.get("server")).items()}:
        instructions = {"instructions": server.pop("instructions")} if "instructions" in server else {}
        result = {"protocolVersion": of_era("handshake")[0], "serverInfo": server} | instructions
        capture.other_lists.append(_answered("initialize", result))
    for method, (section, key) in LISTS.items():
        is_template = key == "resourceTemplates"
        entries = [each for each in as_list(document.get(section)) if ("uriTemplate" in as_object(each)) == is_template]
        if entries:
            capture.other_lists.append(_answered(method, {key: entries}))
    return capture


def _answered(method: str, result: Json) -> Request:
    reply = {"jsonrpc": "2.0", "id": 1, "result": result}
    return Request("the saved list", "http", request(1, method), Response("whole", reply=reply))
