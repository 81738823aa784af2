"""A step goes on with another back end when its own is out of quota."""

import time

import pytest

from tests.support.fake_backend import MODELS, Fake, call, error
from tests.support.model_server import Outage, Write
from tests.support.real_agents import install_agent
from tests.support.recipes import recipe, step
from wfc_compiler.errors import Refusal
from wfc_runtime.messages import Suspended

pytestmark = pytest.mark.slow

SPENT = error(-32003, "Quota exceeded")


@pytest.fixture
def other(fake, steps, scratch):
    other = Fake(steps, "other")
    tables = fake.table("mine"), 'fallback = ["other"]\n', other.table("other"), 'models = {opus = "big"}\n'
    scratch.write("wfc.toml", 'backend = "mine"\n' + "".join(tables))
    return other


def test_the_next_back_end_takes_over_with_the_transcript_and_the_summary_says_so(fake, other, scratch):
    fake.script([("say", "Planned.")], [call(title="edit cart.py", status="completed"), SPENT])
    other.script([("say", "Coded.")], [("say", "Reviewed.")])
    steps = (step(name, f"Now {name}.", "worker") for name in ("plan", "code", "review"))
    run = scratch.json("run", scratch.write("a.workflow.json", recipe(*steps)))

    assert [node["output"] for node in run["nodes"]] == ["Planned.", "Coded.", "Reviewed."]
    assert run["summary"]["backends"] == {"plan": ["mine"], "code": ["mine", "other"], "review": ["other"]}
    assert len(fake.prompts()) == 2
    assert "Now code." in other.prompts()[0] and "edit cart.py" in other.prompts()[0]
    assert "mine: plan, code\n  other: code, review" in scratch.wfc("status", run["id"]).stdout
    assert "going on with other" in scratch.wfc("logs", run["id"]).stdout


def test_it_maps_models_for_itself_and_keeps_the_step(fake, other, steps, scratch):
    scratch.write(
        "wfc.toml", (scratch.root / "wfc.toml").read_text().replace("fallback", 'models = {opus = "small"}\nfallback')
    )
    fake.script([SPENT], options=[MODELS])
    other.script([("say", "Which?")], [("say", "Red it is.")], options=[MODELS])
    steps.turn("Paint.", model="opus")

    assert steps.turn("Red.", model="opus", session=steps.context.session).output == "Red it is."
    assert {each["value"] for each in other.heard("session/set_config_option")} == {"big"}
    assert other.prompts()[1] == "Red." and len(fake.prompts()) == 1


def test_when_all_are_spent_the_step_waits_for_the_first_to_come_back(fake, other, steps):
    fake.script([("say", "You've hit your limit · resets in 1 hour")])
    other.script([SPENT])
    result = steps.turn("Go.")

    assert result.until == pytest.approx(time.time() + 3600, abs=60)
    assert "mine is out of quota" in result.message and "other is out of quota" in result.message


def test_a_stand_in_that_needs_a_login_does_not_keep_the_step_from_going_on_by_itself(fake, other, steps):
    fake.script([("say", "You've hit your limit · resets in 1 hour")])
    other.script([error(-32000, "Sign in")])
    result = steps.turn("Go.")

    assert result.until == pytest.approx(time.time() + 3600, abs=60) and "other needs you to sign in" in result.message
    assert not result.backends and not result.fell_back


@pytest.mark.parametrize("trouble", [error(-32000, "Sign in"), error(429, "Try again in 30s")])
def test_a_login_error_or_a_short_throttle_does_not_fall_back(fake, other, steps, trouble):
    fake.script([trouble])
    result = steps.turn("Go.")

    assert isinstance(result, Suspended) and "other" not in result.message


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('fallback = "gemini"', "`fallback` under .backends.mine. in wfc.toml: the back end `gemini` is not installed"),
        ('fallback = ["nope"]', "unknown back end `nope`"),
        (
            'asks_before = ["fs_write"]\nfallback = "lax"\n[backends.lax]\ncommand = ["true"]',
            "`lax` is not known to ask",
        ),
    ],
)
def test_a_fallback_is_checked_at_launch(fake, steps, settings, words):
    fake.configure("mine", settings)
    steps.define(tools=["read"])
    with pytest.raises(Refusal, match=words):
        steps.agent_set("worker", backend="mine")


def test_opencode_finishes_what_claude_began(scratch, model):
    for backend in ("claude", "opencode"):
        install_agent(scratch, backend, model)
    scratch.write("wfc.toml", 'backend = "claude"\n[backends.claude]\nfallback = ["opencode"]')
    spent = Outage(400, "Your credit balance is too low to access the Anthropic API.")
    model.script("Write both", Write(scratch.root / "one"), spent, Write(scratch.root / "two"), "Both written.")
    run = scratch.json("run", scratch.write("a.workflow.json", recipe(step("code", "Write both.", "wf-coder"))))

    assert (run["nodes"][0]["output"], run["summary"]["backends"]) == (
        "Both written.",
        {"code": ["claude", "opencode"]},
    )
    assert model.requests[2].model == "m1" and "Write one" in model.requests[2].text
    assert "redit balance" not in model.requests[2].text  # Claude gave that notice in the model's voice.
