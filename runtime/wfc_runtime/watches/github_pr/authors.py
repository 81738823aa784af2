"""Whose remarks may reach a step. The step that answers them can push, so a stranger's must not."""

from collections.abc import Iterable

from wfc_runtime.watches.github_pr.address import Address
from wfc_runtime.watches.github_pr.gh import Gh
from wfc_runtime.watches.github_pr.snapshot import Remark, Snapshot

WRITING = frozenset({"WRITE", "MAINTAIN", "ADMIN"})
LOGINS_PER_QUERY = 50


def plain_login(login: str) -> str:
    """One bot is `name[bot]` on the web, `app/name` in gh and `name` in GraphQL."""
    return login.strip().lower().removeprefix("@").removeprefix("app/").removesuffix("[bot]")


async def find_strangers(
    gh: Gh, address: Address, snapshot: Snapshot, remarks: Iterable[Remark], named: Iterable[str]
) -> frozenset[str]:
    """The people behind `remarks` who have no write access, did not open the pull request and are not `named`."""
    known = {plain_login(login) for login in (snapshot.viewer, snapshot.author, *named) if login}
    known |= {plain_login(remark.author) for remark in snapshot.remarks if remark.author and remark.by_writer}
    people = {remark.author for remark in remarks if remark.author and not remark.by_app}
    doubtful = sorted(login for login in people if plain_login(login) not in known)
    strangers = set(doubtful)
    for start in range(0, len(doubtful), LOGINS_PER_QUERY):
        strangers -= await _writers(gh, address, doubtful[start : start + LOGINS_PER_QUERY])
    return frozenset(strangers)


async def _writers(gh: Gh, address: Address, logins: list[str]) -> set[str]:
    """A remark's `authorAssociation` cannot tell: members and collaborators may have read access alone."""
    names = {f"login{number}": login for number, login in enumerate(logins)}
    parameters = "".join(f", ${name}: String!" for name in names)
    lookups = " ".join(f"{name}: collaborators(login: ${name}, last: 1) {{ edges {{ permission }} }}" for name in names)
    query = f"""query($owner: String!, $repository: String!{parameters}) {{
      repository(owner: $owner, name: $repository) {{ {lookups} }}
    }}"""
    # GitHub answers these only to a login that can push.
    reply = await gh.query(query, {"owner": address.owner, "repository": address.repository, **names}, optional=names)
    found = reply.data["repository"]
    return {
        login
        for name, login in names.items()
        if found[name] and any(edge["permission"] in WRITING for edge in found[name]["edges"] or ())
    }
