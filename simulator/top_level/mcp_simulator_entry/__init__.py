"""The entry points of mcp-simulator. They are installed beside the package `simulator`, not inside it.

Many projects have a module named `simulator`, and pytest loads every installed plugin on every run. So nothing here
imports that name before it is needed, and is known to be ours.
"""

import sys
from importlib.machinery import PathFinder

# No other `simulator` is likely to have them all.
_OUR_MODULES = ("pytest_plugin", "catalogue", "transports")


def name_clash() -> str | None:
    """If `import simulator` would give someone else's module, say which. That module is not run."""
    if (module := sys.modules.get("simulator")) is not None:
        place, folders = getattr(module, "__file__", None) or repr(module), getattr(module, "__path__", ())
    elif (spec := PathFinder.find_spec("simulator")) and spec.origin:
        place, folders = spec.origin, spec.submodule_search_locations or ()
    else:
        return None
    if all(PathFinder.find_spec(name, list(folders)) for name in _OUR_MODULES):
        return None
    return f"the name `simulator` is taken by {place}, which hides mcp-simulator's own package of that name"
