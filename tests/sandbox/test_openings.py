"""What rules and settings open, and what a blocked command is told."""

import pytest

from wfc_runtime.sandbox.variables import confined_environment


def test_an_allowed_host_works_through_the_proxy(turns, serve):
    server, other = serve(), serve("127.0.0.3")
    fetch = f"python3 -c 'import urllib.request as r; print(r.urlopen(\"http://{server.host}/py\").read().decode())'"
    lines = [
        f"curl -s 'http://{server.host}/a?b=c' -H 'Host: elsewhere'",
        f"curl -sp http://{server.host}/tunnel",
        fetch,
    ]

    *allowed, refused = turns.play(*lines, f"curl -s http://{other.host}", allow=["net:127.0.0.2"])

    assert [result.out.strip() for result in allowed] == ["the host's words"] * 3
    assert [(path, headers["Host"]) for path, headers in server.seen] == [
        (path, server.host) for path in ("/a?b=c", "/tunnel", "/py")
    ]
    assert refused.out == refused.err == f"wfc: the sandbox has no way to {other.host}\n" and not other.seen
    assert [rule for rule, _ in turns.blocks] == [f"net:{other.host}"]


def test_a_rule_opens_one_of_the_machines_ports_to_any_program(turns, serve):
    opened, denied, other = (serve("127.0.0.1").server_port for _ in range(3))
    rules = {"allow": [f"net:localhost:{port}" for port in (opened, denied, "*")], "deny": [f"net:*:{denied}"]}
    lines = [
        f"exec 3<>/dev/tcp/127.0.0.1/{port} && printf 'GET /\\r\\n\\r\\n' >&3 && cat <&3"
        for port in (opened, denied, other)
    ]

    results = turns.play(*lines, f"curl -s http://localhost:{opened}", **rules)

    assert [result.out for result in results] == ["the host's words", "", "", "the host's words"]


@pytest.mark.parametrize("rules", [{"allow": ["net:*"]}, {"allow": ["net:127.0.0.2"], "deny": ["net:127.0.0.2:*"]}])
def test_no_wildcard_opens_the_machine_and_a_denial_wins(turns, serve, rules):
    server = serve()
    spellings = ["127.0.0.2", "0x7f.2", "[::ffff:127.0.0.2]"]

    results = turns.play(*(f"curl -s 'http://{each}:{server.server_port}'" for each in spellings), **rules)

    assert all("has no way to" in result.out for result in results) and not server.seen


def test_the_users_own_proxy_is_used_and_its_password_stays_outside(turns, user, serve):
    upstream = serve()
    user.env["http_proxy"] = f"http://me:hunter2@{upstream.host}"
    lines = ["curl -s http://registry.invalid/x", "curl -s http://other.invalid/x", "env"]

    fetched, refused, variables = turns.outputs(*lines, allow=["net:registry.invalid"])

    [(path, headers)] = upstream.seen
    assert fetched == "the host's words" and path == "http://registry.invalid:80/x"
    assert headers["Proxy-Authorization"] == "Basic bWU6aHVudGVyMg==" and "hunter2" not in variables
    assert "no way to other.invalid" in refused and turns.blocks[0][0] == "net:other.invalid"


def test_settings_and_rules_open_paths_and_variables(turns, user):
    for name in ("data/a", "ruled/a", "out/old", "ruled-out/old"):
        user.write(user.home / name, "seen ")
    user.env |= {"TEST_API_KEY": "passed", "OTHER_API_KEY": "withheld"}
    settings = {"read": ["~/data", "~/missing"], "write": ["~/out"], "env": ["TEST_*"]}
    lines = [
        "cat ~/data/a ~/ruled/a; echo $TEST_API_KEY $OTHER_API_KEY",
        "touch ~/out/b ~/ruled-out/b",
        "! touch ~/data/b",
    ]

    said = turns.outputs(*lines, settings=settings, allow=["fs_read:~/ruled/**", "fs_write:~/ruled-out"])

    assert said[0] == "seen seen passed" and (user.home / "out/b").exists() and (user.home / "ruled-out/b").exists()


def test_an_added_folder_is_written_and_guarded_as_the_workspace_is(turns, user):
    other = user.write(user.home / "other/wfc.toml", "").parent

    turns.outputs("touch ~/other/new && ! rm ~/other/wfc.toml", add_dirs=[other])

    assert sorted(path.name for path in other.iterdir()) == ["new", "wfc.toml"]


def test_a_cache_shows_what_was_downloaded_and_takes_writes_for_the_turn(turns, user):
    user.write(user.home / ".cargo/registry/crate", "old\n")
    show = "cat ~/.cargo/registry/crate"

    assert turns.outputs("echo new >> ~/.cargo/registry/crate", show)[1] == "old\nnew"
    assert turns.outputs(show) == ["old"]


def test_a_blocked_command_is_told_why_and_the_rule_is_recorded(turns, user):
    user.write(user.home / ".npmrc", "")
    user.write("wfc.toml", "")
    lines = ["cat ~/.npmrc | head", "echo x > wfc.toml", "echo x >> ~/.bashrc", "echo made > opencode.json"]

    *blocked, failed, again, fine = turns.play(*lines, "false", "false", "ls /tmp ~ /usr > /tmp/x; cat /tmp/x")

    paths = [user.home / ".npmrc", "wfc.toml", user.home / ".bashrc", "opencode.json"]
    assert [rule for rule, _ in turns.blocks] == [f"fs_read:{paths[0]}", *(f"fs_write:{path}" for path in paths[1:])]
    assert all(f"wfc: {reason}\n" in result.err for result, (_, reason) in zip(blocked, turns.blocks, strict=True))
    assert "request_access" in failed.err and again.err == fine.err == ""
    [kept] = user.home.glob(".local/state/wfc/runs/run/set-aside/*/opencode.json")
    assert kept.read_text() == "made\n" and str(kept) in turns.blocks[3][1]


def test_protected_files_that_others_make_are_left_alone_and_guarded(turns, user):
    serving = "sleep 300 &"
    lines = ["true", ("person", "touch wfc.toml"), serving, ("outside", "touch opencode.json")]

    turns.outputs(*lines, "! rm wfc.toml && ! rm opencode.json")

    assert sorted(path.name for path in user.root.iterdir()) == ["opencode.json", "wfc.toml"]


def test_what_a_background_process_plants_is_gone_before_an_allowed_command_runs(turns, user):
    plant = "(until test -e go; do sleep .01; done; touch wfc.toml done) &"
    wait = ("person", "touch go; until test -e done; do sleep .01; done; test -e wfc.toml")

    turns.outputs(plant, wait, ("outside", "test ! -e wfc.toml"))

    assert [rule for rule, _ in turns.blocks] == ["fs_write:wfc.toml"]


def test_dependencies_may_ship_settings_and_stay_usable_under_an_ignore_file(turns, user):
    user.write("node_modules/a/index.js", "code")
    user.write("notes/private.md", "")
    ignored = {"capability": "fs_read", "effect": "deny", "match": ["node_modules/", "notes/"], "syntax": "gitignore"}
    lines = ["mkdir node_modules/a/.claude", "cat node_modules/a/index.js; ls -A notes", "rm -r node_modules"]

    assert turns.outputs(*lines, policy={"rules": [ignored]}) == ["", "code", ""] and turns.blocks == []


@pytest.mark.parametrize(
    ("name", "value", "is_kept"),
    [
        *(
            (name, "x", False)
            for name in ("GH_TOKEN", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY", "db_password", "MYSQL_PWD")
        ),
        *((name, "x", False) for name in ("NPM_AUTH", "SENTRY_DSN", "GITHUB_PAT", "SSH_AUTH_SOCK", "apiKey")),
        *((name, "x", True) for name in ("GIT_AUTHOR_NAME", "PYTHONPATH", "PWD", "LANG", "TOKENIZERS_PARALLELISM")),
        ("REDIS_URL", "redis://:hunter2@db.invalid", False),
        ("AGENT_CONFIG", '{"apiKey": "x"}', False),
        ("DEPLOY", "ghp_" + "a" * 36, False),
        ("API_URL", "https://api.invalid/a@b", True),
    ],
)
def test_variables_that_look_like_secrets(name, value, is_kept):
    assert (name in confined_environment({name: value}, ())) == is_kept
