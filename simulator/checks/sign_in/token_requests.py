"""The check on what OAuth itself asks of a request to the token endpoint."""

from collections.abc import Iterator

from simulator.checks.check import Finding, check
from simulator.checks.siblings import Siblings
from simulator.checks.sign_in.requirements import OAUTH, WITH_AUTHORIZATION
from simulator.checks.sign_in.signers import cited
from simulator.checks.sign_in.told import token_requests
from simulator.journal.index import JournalIndex, SignInExchange

_AUTHENTICATION, _REQUEST = f"{OAUTH}#section-2.4", f"{OAUTH}#section-3.2.2"
_CODE, _REFRESH = f"{OAUTH}#section-4.1.2", f"{OAUTH}#section-4.3.1"


@check(
    "sends-valid-token-requests",
    "sign-in",
    "MUST",
    WITH_AUTHORIZATION,
    _REQUEST,
    fix="Post a form, authenticate in the one way that your registration's answer names, redeem a code once, and "
    "refresh only with a refresh token.",
    unmet="the client asked for no token",
)
def sends_valid_token_requests(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Uses a code once, authenticates in one way, and does not assume that it has a refresh token."""
    requests = token_requests(index)
    registrations = {each.event.client: each for each in index.sign_ins.by_endpoint["register"] if each.event}
    redeemed: dict[str, SignInExchange] = {}
    for request in requests:
        code = request.text("code") or ""
        if request.cause == "code_reused" and (first := redeemed.get(code)) is not None:
            yield _judge_second_use(first, request)
        elif request.cause == "auth_method":
            yield _judge_authentication(request, registrations.get(request.client_id))
        elif problem := _flaw(request):
            yield Finding("fail", f"sent {request} {problem[0]}", cited(request, request.response), problem[1])
        elif request.event is not None and request.event.event == "issued":
            redeemed[code] = request
            yield Finding("pass", "every token request was well formed", cited(request))


def _flaw(request: SignInExchange) -> tuple[str, str] | None:
    """Return what is wrong with the request taken by itself, and the section that says so."""
    if request.entry.basic_client and request.text("client_secret"):
        return "with its secret both in a header and in the body, though it must use only one way", _AUTHENTICATION
    if request.grant_type == "refresh_token" and not request.asked.get("refresh_token"):
        return "with no refresh token, though it must not assume that it has one", _REFRESH
    if request.cause == "widened_scope":
        return "for more scopes than it was granted, which a refresh must not ask for", _REFRESH
    if request.cause == "redirect_uri":
        return "with another redirect_uri than its authorization request had", _REQUEST
    # The other malformed requests are too large for the simulator, or for a grant type that it lacks.
    is_invalid = request.told.get("error") == "invalid_request" and request.status == 400
    if request.cause == "malformed" and is_invalid and not request.is_altered:
        return f"that is malformed: {request.told.get('error_description')}", _REQUEST
    return None


def _judge_second_use(first: SignInExchange, second: SignInExchange) -> Finding:
    evidence = cited(first, first.end, second, second.response)
    if first.success is None or first.is_altered:
        return Finding("not-observable", "redeemed a code again, but may not have had the first answer", evidence)
    return Finding("fail", "redeemed one code twice, though a code must be used only once", evidence, _CODE)


def _judge_authentication(request: SignInExchange, registration: SignInExchange | None) -> Finding:
    """Judge a request that did not authenticate as the server has it on record."""
    used = "client_secret_basic" if request.entry.basic_client else "none"
    used = "client_secret_post" if request.text("client_secret") else used
    told = registration.told if registration else {}
    evidence = cited(registration and registration.response, request, request.response)
    if (method := told.get("token_endpoint_auth_method")) in (None, used):
        message = "the client's way of authenticating was refused, but it had not been told another"
        return Finding("not-observable", message, evidence, rules_out_pass=True)
    message = f"sent {request} with the authentication {used}, though its registration's answer says {method!s:.40}"
    has_left_secret_out = used == "none" and bool(told.get("client_secret"))
    return Finding("fail" if has_left_secret_out else "warn", message, evidence, _AUTHENTICATION)
