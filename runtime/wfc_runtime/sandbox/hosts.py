"""Which hosts a policy opens to the sandbox."""

import re

from wfc_runtime.messages import Access
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.permissions.text_patterns import names_exactly

LOOPBACK_NAMES = ("localhost", "127.0.0.1")


def access_lacking(policy: Policy, host: str, port: int, is_this_machine: bool) -> Access | None:
    """None if the host is open. A wildcard never opens the machine itself, so its address must be spelled out."""
    any_port, this_port = Access("net", host), Access("net", f"{host}:{port}")
    effects = {access: policy.judge(access).effect for access in (any_port, this_port)}
    allowed = [access for access, effect in effects.items() if effect == "allow"]
    if is_this_machine:
        allowed = [access for access in allowed if _is_spelled_out(policy, access)]
    restricted = next((access for access, effect in effects.items() if effect in ("deny", "ask")), None)
    if restricted or allowed:
        return restricted
    return this_port if is_this_machine else any_port


def local_ports(policy: Policy) -> set[int]:
    """Those of the machine's own that are open. Programs never send `localhost` to a proxy, so these are forwarded."""
    ruled = (pattern for rule in policy.rules if rule.capability == "net" for pattern in rule.match or ())
    answered = (answer.access.subject for answer in policy.answers if answer.access.capability == "net")
    named = filter(None, (re.fullmatch(r"(.*):([1-9][0-9]{0,4})", each) for each in (*ruled, *answered)))
    addresses = ((found[1], int(found[2])) for found in named if found[1] in LOOPBACK_NAMES)
    return {port for host, port in addresses if port < 2**16 and not access_lacking(policy, host, port, True)}


def _is_spelled_out(policy: Policy, access: Access) -> bool:
    by_rule = any(rule.capability == "net" and names_exactly(rule, access.subject) for rule in policy.rules)
    by_answer = any(str(answer.access) == str(access) for answer in policy.answers)
    return (by_rule or by_answer) and (policy.ceiling is None or _is_spelled_out(policy.ceiling, access))
