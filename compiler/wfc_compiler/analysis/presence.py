"""Finds a path through a recipe on which a reference is read and has no value."""

from functools import cached_property
from typing import NamedTuple, assert_never

from wfc_compiler import ir
from wfc_compiler.analysis.facts import Facts
from wfc_compiler.analysis.outline import Outline, Place, Use
from wfc_compiler.analysis.scope import must_run_first, out_of_scope, provides
from wfc_compiler.diagnostics.rule import Span, quote
from wfc_compiler.values import expressions as e
from wfc_compiler.values.spelling import spell_expression


class Gap(NamedTuple):
    """The turn that a run can take, which leaves a producer without its value."""

    span: Span
    event: str


def find_gap(outline: Outline, use: Use) -> Gap | None:
    """None if the value is always there, or if the reference is wrong in some other way."""
    reference = use.reference
    producers = [p for p in outline.producers(use) if provides(p, reference) and not out_of_scope(use, p)]
    if producers and isinstance(reference, ir.NodeValue) and reference.last:
        loop = outline.named[reference.last][0]
        return Gap(loop.span(), f"{loop.name} is in its first iteration")
    readable = [producer for producer in producers if use.can_read(producer)]
    return _Search(outline, use, readable).gap() if readable and must_run_first(reference) else None


class _Search:
    """Each method gives a gap in some nodes that hold a producer, or None if they are sure to leave the value."""

    def __init__(self, outline: Outline, use: Use, producers: list[Place]) -> None:
        self.outline, self.use, self.producers = outline, use, set(producers)
        self.relevant = {above for producer in producers for above in producer.lineage}

    @cached_property
    def facts(self) -> Facts:
        facts, reader = Facts(self.outline.types), self.use.place
        for place in reader.lineage[1:]:
            is_being_tested = place is reader and self.use.string is place.fields.get("when")
            if place.node.when and not is_being_tested:
                facts.assume(place.node.when)
            if isinstance(parent := place.lineage[-2].node, ir.Switch):
                facts.assume_case(parent, place.block)
        for condition in self.use.assumed:
            facts.assume(condition)
        return facts

    def gap(self) -> Gap | None:
        reader = self.use.place
        gaps: list[Gap | None] = []
        for above in reader.lineage[:-1]:
            on_the_way = above.towards(reader)
            for earlier in above.children[: on_the_way.path[-1]]:
                if earlier in self.relevant:
                    is_same_block = earlier.block == on_the_way.block
                    gaps.append(self._in_node(earlier) if is_same_block else self._before_handler(above, earlier))
        if self.use.role == "condition":
            gaps += map(self._in_node, self._relevant_children(reader))
            gaps += [self._in_own_turn(reader)] if reader in self.producers else []
        return gaps[-1] if all(gaps) else None

    def _relevant_children(self, place: Place, block: int | None = None) -> list[Place]:
        return [child for child in place.children if child in self.relevant and block in (None, child.block)]

    def _in_block(self, place: Place, block: int | None, if_none: Gap) -> Gap | None:
        gaps = [self._in_node(child) for child in self._relevant_children(place, block)] or [if_none]
        return gaps[-1] if all(gaps) else None

    def _in_node(self, place: Place) -> Gap | None:
        node = place.node
        if node.when and not self.facts.imply(node.when):
            return Gap(place.span("when"), f"{quote(spell_expression(node.when))} is false, so {place.name} is skipped")
        if place in self.producers:
            return self._in_producer(place)
        nothing = Gap(place.span(), f"{place.name} ends without it")
        match node:
            case ir.Step() | ir.Watch() | ir.RunNode() | ir.Approval() | ir.ForEach():
                return nothing
            case ir.Sequence() | ir.Include() | ir.Repeat():
                return self._in_block(place, None, nothing)
            case ir.Parallel():
                # Kiro lets a template read a branch that may lose, and `may-read-loser` warns of it.
                if node.join_policy != "any" or self.use.form == "kiro":
                    return self._in_block(place, None, nothing)
                wins = (Gap(place.span("joinPolicy"), f"{branch.name} wins {place.name}") for branch in place.children)
                return next(filter(None, (self._in_block(place, block, gap) for block, gap in enumerate(wins))), None)
            case ir.Switch():
                return self._in_switch(place, node)
            case ir.Try():
                return self._in_try(place, node, nothing)
            case _:
                assert_never(node)

    def _in_producer(self, place: Place) -> Gap | None:
        if isinstance(place.node, ir.RunNode) and place.node.on_failure == "continue" and self._reads_a_result():
            return Gap(place.span("onFailure"), f"{place.name} fails, and the run goes on without its result")
        return None

    def _in_own_turn(self, step: Place) -> Gap | None:
        return Gap(step.span(), f"a turn of {step.name} ends with a question") if self._reads_a_result() else None

    def _in_switch(self, place: Place, switch: ir.Switch) -> Gap | None:
        cases = [(place.span("cases", case), f"the case {quote(case)}") for case in switch.cases]
        cases += [] if switch.default is None else [(place.span("default"), "its default")]
        for block, (span, case) in enumerate(cases):
            if not self.facts.rule_out_case(switch, block) and (
                gap := self._in_block(place, block, Gap(span, f"{place.name} takes {case}"))
            ):
                return gap
        return None

    def _in_try(self, place: Place, attempt: ir.Try, nothing: Gap) -> Gap | None:
        if not self._in_block(place, 2, nothing):
            return None
        completes = Gap(place.span(), f"{place.name} completes, and needs no `onFailure`")
        recovers = Gap(place.span(), f"{place.name} fails on the way, and its `onFailure` makes up for it")
        gap = self._in_block(place, 0, completes if self._relevant_children(place, 1) else nothing)
        return gap if gap or attempt.on_failure is None else self._in_block(place, 1, recovers)

    def _before_handler(self, parent: Place, earlier: Place) -> Gap | None:
        """The reader is in the `onFailure` or `finally` of a try, and `earlier` in a part of it before that."""
        completed = e.Comparison("==", e.NodeValue(parent.node.id, "status"), e.Constant("completed"))
        if earlier.block == 0 and self.facts.imply(completed):
            return self._in_node(earlier)
        return Gap(parent.span(), f"{parent.name} ends before {earlier.name} has completed")

    def _reads_a_result(self) -> bool:
        return isinstance(self.use.reference, ir.NodeValue) and self.use.reference.name == "result"
