"""Installs the named environments under .clients/, or else all of them. Run by the Makefile."""

import os
import shutil
import subprocess
import sys

from tests.harness.environments import (
    CLIENTS,
    CONDA_PACKAGES,
    NODE_PACKAGES,
    PYTHON_PACKAGES,
    RECEIPT,
    find_program,
    search_path,
    venv_program,
)

# The tools come first, because npm may be one of them.
PACKAGES = CONDA_PACKAGES | PYTHON_PACKAGES | NODE_PACKAGES


def commands_for(name):
    directory, packages = CLIENTS / name, PACKAGES[name]
    if name in CONDA_PACKAGES:
        return [["micromamba", "create", "--yes", "--quiet", "--prefix", directory, "-c", "conda-forge", *packages]]
    if name in NODE_PACKAGES:
        quietly = ["--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
        return [["npm", "install", "--prefix", directory, "--ignore-scripts", "--save-exact", *quietly, *packages]]
    pip = [venv_program(directory, "python"), "-m", "pip", "--disable-pip-version-check"]
    return [[sys.executable, "-m", "venv", directory], [*pip, "install", "--quiet", *packages]]


def install(name):
    receipt, wanted, commands = CLIENTS / name / RECEIPT, " ".join(PACKAGES[name]), commands_for(name)
    if receipt.exists() and receipt.read_text() == wanted:
        return
    if not find_program(commands[0][0]):
        print(f"Leaving out {wanted}: there is no {commands[0][0]}.", flush=True)
        return
    print(f"Installing {wanted} in .clients/{name}", flush=True)
    shutil.rmtree(CLIENTS / name, ignore_errors=True)
    for program, *arguments in commands:
        if subprocess.call([find_program(program), *arguments], env=os.environ | {"PATH": search_path()}):
            sys.exit(f"Could not install {wanted}.")
    receipt.write_text(wanted)


if __name__ == "__main__":
    CLIENTS.mkdir(exist_ok=True)
    for each in sys.argv[1:] or PACKAGES:
        install(each)
