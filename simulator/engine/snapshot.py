"""How far a server's script has got, as data that outlives the process. Sessions and timers are not part of it."""

from simulator.engine.engine import Engine
from simulator.engine.firing import ReplayableStep
from simulator.protocol.jsonrpc import Json

FORMAT = 1


def snapshot_of(engine: Engine) -> Json:
    return {
        "sessions": engine.peers.sessions_begun,
        "state": engine.rulebook.state,
        "counts": engine.rulebook.counts,
        "fired": engine.rulebook.fired,
        "executions": engine.executions,
        "turns": engine.turns,
        "gates": sorted(engine.gates.open),
        "generation": engine.sealer.generation,
        "changes": engine.offers.history,
        "no_effect": {name: list(record) for name, record in engine.rulebook.fired_without_effect.items()},
    }


def restore(engine: Engine, saved: Json) -> None:
    """Take up a snapshot. Raise ValueError, having changed nothing, if it is not one of this profile's."""
    # The first files of this format lack these keys.
    saved = {"no_effect": {}, "turns": {}} | saved
    _check_types(saved, snapshot_of(engine))
    steps = {step.replay_key: step for step in engine.profile.steps if isinstance(step, ReplayableStep)}
    if saved["changes"].keys() - steps.keys():
        raise ValueError("it holds a change that this profile, with these parameters, does not make")
    engine.peers.sessions_begun = saved["sessions"]
    engine.rulebook.state = saved["state"]
    engine.rulebook.counts, engine.rulebook.fired = saved["counts"], saved["fired"]
    engine.rulebook.fired_without_effect = {name: (count, why) for name, (count, why) in saved["no_effect"].items()}
    engine.executions.clear()
    engine.executions.update(saved["executions"])
    engine.turns.clear()
    engine.turns.update(saved["turns"])
    engine.gates.open = set(saved["gates"])
    engine.sealer.generation = saved["generation"]
    if list(saved["changes"].items()) != list(engine.offers.history.items()):
        engine.offers.revert()
        for key, looked_up in saved["changes"].items():
            _replay(engine, steps[key], looked_up)
        engine.offers.history = saved["changes"]


def _check_types(saved: Json, example: Json) -> None:
    for key, value in example.items():
        if type(saved.get(key)) is not type(value):
            raise ValueError(f"`{key}` is missing or of the wrong type")
    kinds = {"counts": int, "fired": int, "executions": int, "turns": int, "changes": list, "gates": str}
    for key, kind in kinds.items():
        values = saved[key].values() if isinstance(saved[key], dict) else saved[key]
        if any(type(value) is not kind for value in values):
            raise ValueError(f"`{key}` holds a value of the wrong type")
    if any(not isinstance(each, list) or list(map(type, each)) != [int, str] for each in saved["no_effect"].values()):
        raise ValueError("`no_effect` holds a value of the wrong type")


def _replay(engine: Engine, step: ReplayableStep, looked_up: list[object]) -> None:
    """Make a change again as an earlier launch made it, telling no one."""
    values = iter(looked_up)
    engine.offers.change_server(step.as_change(lambda path: next(values, None)))
