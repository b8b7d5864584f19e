import json

import pytest

from simulator.cli import main
from simulator.profile.reading import parse


class Imported:
    def __init__(self, status, said, path):
        self.status, self.said, self.path = status, said, path

    @property
    def text(self):
        assert self.status == 0, self.said
        return self.path.read_text("utf-8")

    @property
    def document(self):
        return parse(self.text, "profile")

    @property
    def rules(self):
        return {rule["name"]: rule for rule in self.document.get("rules", ())}


@pytest.fixture
def import_(tmp_path, capsys):
    """Runs `import` on bytes, or on JSON. Unless told otherwise, the replay must show no difference."""

    def run(source, *options, differs=False):
        path, output = tmp_path / "source.har", tmp_path / "incident.yaml"
        path.write_bytes(source if isinstance(source, bytes) else json.dumps(source).encode())
        output.unlink(missing_ok=True)
        status = main(["import", str(path), "-o", str(output), *options])
        said = capsys.readouterr().err
        assert ("DIFFER" in said) == differs, said
        assert output.exists() == (status == 0)
        return Imported(status, said, output)

    return run
