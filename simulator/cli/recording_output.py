"""What `record` and `import` share: the file that they write, and their account of it."""

import argparse
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from simulator.cli.options import UsageError
from simulator.recording.convert import Recording
from simulator.reports.terminal import escape_controls
from simulator.runtime.shell import program_words, shell_command


def add_output_options(parser: argparse.ArgumentParser, lists_only_help: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the profile to write")
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")
    parser.add_argument("--lists-only", action="store_true", help=lists_only_help)


def require_writable(arguments: argparse.Namespace) -> None:
    """Raise UsageError now for what would stop the profile from being written later."""
    path: Path = arguments.output
    if path.suffix.lower() == ".json":
        raise UsageError(f"the profile is written as YAML; name it {path.with_suffix('.yaml')}")
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"cannot write {path}: it is not a regular file")
        if os.path.lexists(path) and not arguments.force:
            raise UsageError(f"{path} exists; add --force to replace it")
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def write_recording(arguments: argparse.Namespace, recording: Recording) -> None:
    """Write the whole profile or none of it, and say what it holds. Raise UsageError."""
    path: Path = arguments.output
    target = path.resolve()
    draft = target.with_name(f"{target.stem}.{os.getpid()}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
        try:
            draft.write_text(recording.text, encoding="utf-8", newline="\n")
            has_appeared = target.exists() and not arguments.force
            if not has_appeared:
                with suppress(OSError):
                    shutil.copymode(target, draft)
                draft.replace(target)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    if has_appeared:
        raise UsageError(f"{path} has appeared meanwhile, so the profile is in {draft}")
    for line in _account(recording, path):
        print(escape_controls(line), file=sys.stderr)


def _account(recording: Recording, path: Path) -> list[str]:
    document = recording.document
    sections = {name: document[name] for name in ("tools", "resources", "prompts") if name in document}
    results = sum(len(each.get("results", ())) for section in sections.values() for each in section.values())
    counts = [_counted(len(section), name.removesuffix("s")) for name, section in sections.items()]
    lines = [f"Wrote {path}: {', '.join([*counts, _counted(results, 'result')])}."]
    if names := [rule["name"] for rule in document.get("rules", ())]:
        lines.append(f"Rules: {', '.join(names[:12])}{f' and {len(names) - 12:,} more' if len(names) > 12 else ''}.")
    if recording.secrets_removed:
        lines.append(f"Removed {_counted(recording.secrets_removed, 'secret')}.")
    lines += [f"Note: {each}" for each in recording.notes]
    if recording.differences:
        lines.append(f"Replayed {_counted(recording.replayed, 'request')} against it, and these DIFFER:")
        lines += [f"  {each}" for each in recording.differences]
    elif recording.replayed:
        lines.append(f"Replayed {_counted(recording.replayed, 'request')} against it, with no difference.")
    reference = str(path) if path.suffix in (".yaml", ".yml") else os.path.join(".", path)
    return [*lines, f"Serve it with: {shell_command([*program_words(), 'serve', '-p', reference])}"]


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
