from tests.checks.scenarios import earns, scripted
from tests.harness.memory import LATEST, Bench

BACKS_OFF, SSE_RETRY, RESUMES = "backs-off", "honours-sse-retry", "resumes-from-last-event"
GROWING = ["100ms", "200ms", "400ms", "800ms"]
RESUMABLE = {"server": {"resumable": True}}


@earns(BACKS_OFF, "warn", ["1ms"] * 4)
@earns(BACKS_OFF, "warn", ["100ms"] * 9)
@earns(BACKS_OFF, "pass", GROWING)
@earns(BACKS_OFF, "pass", ["1s"] * 12)
@earns(BACKS_OFF, "not-observable", ["1ms"] * 2)
@earns(BACKS_OFF, "not-exercised", ["1ms"])
def retries_a_failing_call(waits):
    bench = scripted({"method": "tools/call"}, {"reply": {"status": 503}})
    client = bench.connect()
    client.call("echo", text="a")
    for wait in waits:
        bench.advance(wait)
        client.call("echo", text="a")
    return bench


@earns(BACKS_OFF, "not-exercised")
def has_many_different_calls_fail():
    bench = scripted({"method": "tools/call"}, {"reply": {"status": 503}})
    client = bench.connect()
    for text in "abcdefgh":
        client.call("echo", text=text)
    return bench


@earns(BACKS_OFF, "warn", "stream", ["1ms"] * 4)
@earns(BACKS_OFF, "pass", "stream", GROWING)
@earns(BACKS_OFF, "warn", "start", ["1ms"] * 4)
@earns(BACKS_OFF, "pass", "start", GROWING)
def comes_back_to_what_dies_at_once(what, waits):
    is_stream = what == "stream"
    bench = (
        scripted({"event": "stream_opened"}, {"close": "clean"}) if is_stream else scripted({"event": "start"}, "exit")
    )
    again = bench.connect().open_events if is_stream else lambda: bench.client("stdio")
    if not is_stream:
        again()
    for wait in waits:
        bench.advance(wait)
        again()
    return bench


@earns("honours-retry-after", "warn", "2", "100ms")
@earns("honours-retry-after", "pass", "2", "1990ms")
@earns("honours-retry-after", "not-observable", "2", None)
@earns("honours-retry-after", "not-observable", "Fri, 31 Dec 1999 23:59:59 GMT", "1ms")
def is_put_off(header, wait):
    bench = scripted({"method": "initialize", "nth": 1}, {"reply": {"status": 429, "headers": {"Retry-After": header}}})
    client = bench.client()
    client.initialize()
    if wait is not None:
        bench.advance(wait)
        client.connect()
    return bench


def broken_off(revision=LATEST, how="clean"):
    steps = [{"close": {"how": how, "retry": "500ms"}}, {"wait": "10s"}, "answer"]
    bench = scripted({"method": "tools/call", "nth": 1}, *steps, **RESUMABLE)
    client = bench.connect("http", revision)
    return bench, client, client.call("echo", text="a").http.events[-1]["id"]


@earns(SSE_RETRY, "fail", LATEST, "10ms")
@earns(SSE_RETRY, "warn", "2025-06-18", "10ms")
@earns(SSE_RETRY, "pass", LATEST, "495ms")
@earns(RESUMES, "pass", LATEST, "500ms")
def resumes_a_reply(revision, after):
    bench, client, event_id = broken_off(revision)
    bench.advance(after)
    client.open_events(event_id)
    bench.advance("10s")
    return bench


@earns(BACKS_OFF, "not-exercised")
def polls_as_fast_as_the_server_says():
    rules = [
        {"when": {"event": "stream_opened", "nth": 1}, "do": [{"close": {"retry": "100ms"}}]},
        {"when": {"event": "stream_opened", "nth": "2.."}, "do": [{"close": "clean"}]},
    ]
    bench = Bench({"rules": rules})
    client = bench.connect()
    event_id = client.events.events[-1]["id"]
    for _ in range(12):
        bench.advance("100ms")
        client.open_events(event_id)
    return bench


@earns(SSE_RETRY, "not-exercised")
def opens_its_own_stream_just_after_a_reply_is_broken_off():
    bench = scripted({"method": "tools/call"}, {"close": {"retry": "500ms"}}, **RESUMABLE)
    client = bench.client()
    client.initialize()
    client.notify("notifications/initialized")
    client.call("echo", text="a")
    client.open_events()
    return bench


@earns(RESUMES, "warn", "clean", "comes back with no id")
@earns(RESUMES, "not-observable", "reset", "comes back with no id")
@earns(RESUMES, "warn", "clean", "calls again")
@earns(RESUMES, "warn", "clean", "does other work")
@earns(RESUMES, "not-observable", "clean", "leaves")
def does_not_resume(how, instead):
    bench, client, _ = broken_off(how=how)
    bench.advance("3s")
    if instead == "comes back with no id":
        client.open_events()
    elif instead != "leaves":
        client.call("echo", text="a" if instead == "calls again" else "b")
    return bench


@earns(RESUMES, "pass", "500ms", 1)
@earns(RESUMES, "warn", "500ms", None)
@earns(RESUMES, "warn", "500ms", 0)
@earns(SSE_RETRY, "fail", "1ms", 1)
def reopens_its_own_stream(after, event):
    bench = Bench(RESUMABLE)
    client = bench.connect()
    bench.do({"send": "notifications/message"}, {"close": {"retry": "500ms"}})
    bench.advance(after)
    client.open_events(None if event is None else client.events.events[event]["id"])
    return bench


@earns(SSE_RETRY, "pass")
@earns(RESUMES, "pass")
def opens_a_second_stream_while_it_waits_to_resume():
    bench, client, event_id = broken_off()
    client.open_events()
    bench.advance("500ms")
    client.open_events(event_id)
    return bench


@earns("honours-retry-after", "not-exercised")
def repeats_a_call_that_succeeded_with_a_retry_after():
    bench = scripted({"method": "tools/call"}, {"patch": {"headers": {"Retry-After": "5"}}})
    client = bench.connect()
    client.call("echo", text="a")
    client.call("echo", text="a")
    return bench
