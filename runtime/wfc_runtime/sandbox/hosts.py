"""Which hosts a policy opens to the sandbox."""

from wfc_runtime.messages import Access
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.permissions.text_patterns import names_exactly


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


def _is_spelled_out(policy: Policy, access: Access) -> bool:
    by_rule = any(rule.capability == "net" and names_exactly(rule, access.subject) for rule in policy.rules)
    by_answer = any(str(answer.access) == str(access) for answer in policy.answers)
    return (by_rule or by_answer) and (policy.ceiling is None or _is_spelled_out(policy.ceiling, access))
