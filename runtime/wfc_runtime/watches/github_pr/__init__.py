"""The `github-pr` handler: wakes on a pull request's comments, reviews, failed checks and conflicts."""

import asyncio
from pathlib import Path
from typing import Any

import msgspec

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.config import load_config
from wfc_runtime.messages import DEFAULT_POLL_SECONDS, Failed, Poll, Polled, PollResult, Suspended
from wfc_runtime.ports import Site, WorkContext
from wfc_runtime.system.processes import Spawner
from wfc_runtime.watches.github_pr.address import Address, parse_url, read_reference
from wfc_runtime.watches.github_pr.authors import find_strangers
from wfc_runtime.watches.github_pr.gh import Gh, NeedsSetUp, Unavailable
from wfc_runtime.watches.github_pr.news import Cursor, decide, unseen_remarks
from wfc_runtime.watches.github_pr.snapshot import fetch_first_page, fetch_snapshot
from wfc_runtime.workspace.roots import confine

LAUNCH_TIMEOUT = 15
MAX_BACK_OFF = 15 * 60
PARTIAL_CHECKS = (
    "gh's login cannot read every check, so a failure may be reported without its name, or not at all; a fine-grained "
    "token cannot read a private repository's check runs, and a classic token or `gh auth login` can"
)


class Settings(msgspec.Struct, frozen=True, rename="camel"):
    url: str | None = None
    pr_ref: str | None = None
    poll_interval_sec: float = DEFAULT_POLL_SECONDS
    include_own_activity: bool = False
    ignore_authors: list[str] = []
    command_timeout_sec: float = 120


class Watcher:
    async def check(self, config: dict[str, Any], site: Site) -> None:
        settings = _settings(config)
        gh = Gh(site.workspace, Spawner(), min(settings.command_timeout_sec, LAUNCH_TIMEOUT))
        try:
            if settings.url is not None:
                address = parse_url(settings.url)
                await fetch_first_page(await gh.at(address.host), address)
            else:
                # The file is not read: a step may be about to replace one that an earlier run left.
                if settings.pr_ref is not None:
                    confine(settings.pr_ref, site.roots)
                await gh.require_some_login()
        except Unavailable:
            pass  # Polling waits this out.

    async def poll(self, poll: Poll, context: WorkContext) -> PollResult:
        try:
            return await _poll(poll, context)
        except NeedsSetUp as problem:
            # A pause keeps the cursor, which a failure and a retry would lose.
            return Suspended("provider", str(problem))
        except Refusal as refusal:
            return Failed(str(refusal))


async def _poll(poll: Poll, context: WorkContext) -> Polled:
    settings = _settings(poll.config)
    address = _address(settings, context.site)
    cursor = msgspec.convert(poll.cursor, Cursor | None)
    if cursor is None or cursor.pull_request != address.identity:
        cursor = Cursor(address.identity)
    gh = Gh(context.site.workspace, context.spawner, settings.command_timeout_sec)
    named = await _trusted_authors(context.site)
    try:
        gh = await gh.at(address.host)
        snapshot = await fetch_snapshot(gh, address, cursor.floor)
        strangers = await find_strangers(gh, address, snapshot, unseen_remarks(snapshot.remarks, cursor), named)
    except Unavailable as trouble:
        cursor = msgspec.structs.replace(cursor, outages=cursor.outages + 1)
        back_off = min(settings.poll_interval_sec * 2 ** min(cursor.outages, 10), MAX_BACK_OFF)
        wait = max(back_off, settings.poll_interval_sec, trouble.retry_after)
        context.log("status", f"{trouble}; next poll in {wait:.0f} s")
        return Polled("idle", msgspec.to_builtins(cursor), target=address.label, wait=wait)
    if not snapshot.all_checks_read and poll.cursor is None:
        context.log("note", PARTIAL_CHECKS)
    ignored = settings.ignore_authors + ([] if settings.include_own_activity else [snapshot.viewer])
    outcome, payload, cursor = decide(snapshot, cursor, ignored, strangers)
    if payload and strangers:
        logins = one_line(", ".join(sorted(strangers)))
        context.log("note", f"withheld remarks by {logins}; `trusted_authors` under [github] in wfc.toml admits them")
    text = msgspec.json.format(msgspec.json.encode(payload)).decode() if payload else ""
    return Polled(outcome, msgspec.to_builtins(cursor), text, address.label)


async def _trusted_authors(site: Site) -> list[str]:
    try:
        return (await asyncio.to_thread(load_config, Path(site.workspace))).github.trusted_authors
    except Refusal as refusal:
        raise NeedsSetUp(str(refusal)) from None


def _settings(config: dict[str, Any]) -> Settings:
    try:
        return msgspec.convert(config, Settings)
    except msgspec.ValidationError as error:
        raise Refusal(f"bad github-pr config: {one_line(str(error))}", code="invalid_watch") from None


def _address(settings: Settings, site: Site) -> Address:
    if settings.url is not None:
        return parse_url(settings.url)
    if settings.pr_ref is not None:
        return read_reference(confine(settings.pr_ref, site.roots))
    raise Refusal("a github-pr watch needs `url` or `prRef` in its config", code="invalid_watch")
