"""Prints pip constraints that hold each dependency to its lower bound, for `make test-lowest`."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    for requirement in project["dependencies"] + project["optional-dependencies"]["tls"]:
        if not (bounded := re.match(r"([\w.-]+)>=([\w.]+)", requirement)):
            raise SystemExit(f"`{requirement}` does not begin with a lower bound")
        print(f"{bounded[1]}=={bounded[2]}")
