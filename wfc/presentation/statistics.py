"""A recipe's statistics in words."""

from wfc.presentation import wording
from wfc_compiler.text import one_line
from wfc_runtime.service.statistics import RecipeStats, StepStats

STEP_HEADINGS = ("Step", "Runs", "Failures", "Rounds", "Time", "Tokens", "Cost")
MEANS = "Rounds, time, tokens and cost are means for one run."


def outcomes(stats: RecipeStats) -> str:
    return ", ".join(f"{count:,} {outcome} ({count / stats.runs:.0%})" for outcome, count in stats.outcomes.items())


def typical(stats: RecipeStats) -> str:
    words = f"The median run takes {wording.duration(stats.median_seconds)}"
    if stats.cost:
        words += f" and costs {wording.dollars(stats.median_cost)}; together they cost {wording.dollars(stats.cost)}"
    return f"{words}."


def step_row(step: StepStats) -> tuple[str, ...]:
    return (
        one_line(step.id, 48),
        f"{step.runs:,}",
        f"{step.failures:,} of {step.executions:,}" if step.failures else "-",
        f"{step.rounds:,.1f}",
        wording.duration(step.seconds),
        f"{step.tokens:,.0f}" if step.tokens else "-",
        wording.dollars(step.cost) if step.cost else "-",
    )
