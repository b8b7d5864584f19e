"""Writes a profile from a HAR file, a journal, or a saved list of tools, resources or prompts.

The profile holds the server's lists and results, a rule for each thing that went wrong, and a drive.
"""

import argparse
import gc
import json
import re
from pathlib import Path
from typing import TypeVar

from simulator import limits
from simulator.cli.options import UsageError, add_redact_option
from simulator.cli.recording_output import add_output_options, require_writable, write_recording
from simulator.journal.entries import TlsEvent
from simulator.journal.files import JournalError, read_saved
from simulator.profile.reading import decode_text
from simulator.recording.capture import Capture, CaptureError, as_object
from simulator.recording.convert import convert
from simulator.recording.from_journal import capture_of_journals, has_traffic, require_sound
from simulator.recording.har import capture_of_har, read_har
from simulator.recording.saved_lists import capture_of_saved_lists
from simulator.recording.secrets import Secrets

ServerT = TypeVar("ServerT")
_HEAD_BYTES = 4096
_HAR_START = r'^\s*\{\s*"log"\s*:|"log"\s*:\s*\{\s*"(version|creator|browser|pages|entries)"'
_MOST_CHOICES_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE")
    add_output_options(parser, "keep only what the server offers, and no call or failure")
    parser.add_argument("--server", metavar="WHICH", help="if SOURCE has several: a number, or part of a URL or name")
    add_redact_option(parser, "the profile")


def run(arguments: argparse.Namespace) -> int:
    require_writable(arguments)
    source, secrets = arguments.source, Secrets(arguments.redact)
    if source.exists() and arguments.output.exists() and source.samefile(arguments.output):
        raise UsageError(f"{source} is the source; write the profile to another file")
    # A large capture is millions of objects and no garbage, which each collection would walk.
    gc.disable()
    try:
        capture = _read(source, arguments.server, secrets)
        recording = convert(capture, secrets, lists_only=arguments.lists_only or not capture.requests)
    except CaptureError as error:
        raise UsageError(f"{source} {error}") from None
    except JournalError as error:
        raise UsageError(str(error)) from None
    except RecursionError:
        raise UsageError(f"{source} is nested too deeply") from None
    finally:
        gc.enable()
    write_recording(arguments, recording)
    return 0


def _read(path: Path, wanted: str | None, secrets: Secrets) -> Capture:
    try:
        with path.open("rb") as file:
            data = b"" if path.stat().st_size > limits.CAPTURE_BYTES else file.read(limits.CAPTURE_BYTES + 1)
            if len(data) > limits.CAPTURE_BYTES or file.read(1):
                raise CaptureError(f"is larger than {limits.CAPTURE_BYTES:,} bytes; save a shorter capture")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise CaptureError("is compressed; unpack it first")
    if re.match(rb"[0-9]+:[0-9]+:", data):
        raise CaptureError("is mitmproxy's own format; make a HAR file with `mitmdump -nr FILE --set hardump=FILE.har`")
    encoding = json.detect_encoding(data)
    head = data[:_HEAD_BYTES].decode(encoding, errors="replace")
    if not head.strip():
        raise CaptureError("is empty")
    if re.search(_HAR_START, head):
        return _read_har(data.decode(encoding, errors="replace"), wanted, secrets)
    if re.search(r'"seq"\s*:\s*[0-9]', head) and '"kind"' in head:
        return _read_journal(path, wanted, secrets)
    if len(data) > limits.PROFILE_BYTES:
        raise CaptureError("is neither a HAR file nor a journal, and is too large for a saved list")
    return capture_of_saved_lists(decode_text(data, str(path)), str(path))


def _read_har(text: str, wanted: str | None, secrets: Secrets) -> Capture:
    try:
        log = as_object(json.loads(text, strict=False)).get("log")
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        raise CaptureError("is cut off; save it again" if is_cut else f"is not valid JSON: {error}") from None
    except ValueError as error:
        raise CaptureError(f"is not valid JSON: {error}") from None
    servers = read_har(log, secrets)
    for url in servers:
        secrets.learn_from_server_url(url)
    return capture_of_har(_chosen(list(servers.items()), wanted, secrets))


def _read_journal(path: Path, wanted: str | None, secrets: Secrets) -> Capture:
    saved = read_saved(path)
    runs = [run for group in saved.groups for run in group if has_traffic(run)]
    if not runs:
        has_tls = any(entry["kind"] == TlsEvent.kind for group in saved.groups for run in group for entry in run)
        hint = "; to replay a refused certificate, use -p bad-certificate" if has_tls else ""
        raise CaptureError(f"is a journal in which no client sent anything{hint}")
    named = [(f"{run[0]['server']} ({run[0].get('profile')})", run) for run in runs]
    require_sound(chosen := _chosen(named, wanted, secrets))
    capture = capture_of_journals([chosen])
    capture.notes += [note for note in saved.notes if "cut off" in note]
    return capture


def _chosen(servers: list[tuple[str, ServerT]], wanted: str | None, secrets: Secrets) -> ServerT:
    """Return the server that `--server` names, or the only one. Otherwise raise CaptureError, with the choices."""
    if wanted is not None and wanted.isdecimal() and 1 <= int(wanted[:9]) <= len(servers):
        return servers[int(wanted) - 1][1]
    text = (wanted or "").partition("?")[0].rstrip("/")
    fitting = [each for name, each in servers if name == text] or [each for name, each in servers if text in name]
    if len(fitting) == 1:
        return fitting[0]
    names = [name for name, _ in servers[:_MOST_CHOICES_SHOWN]]
    shown = "; ".join(f"{n} for {name}" for n, name in enumerate(secrets.remover_for(names).cleaned(names), 1))
    shown += f"; and so on up to {len(servers):,}" if len(servers) > len(names) else ""
    problem = f"has {len(fitting)} MCP servers" if fitting else "has no such MCP server"
    raise CaptureError(f"{problem}; choose with --server: {shown}")
