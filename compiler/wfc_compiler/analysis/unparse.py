"""IR back to the plain data of a recipe, so that a stored one can go through every check again."""

from typing import Any

from wfc_compiler import ir
from wfc_compiler.syntax.expressions import spell


def recipe_data(recipe: ir.Recipe) -> dict[str, Any]:
    head = {"name": recipe.name, "description": recipe.description, "inputs": recipe.inputs}
    return head | _set(modelId=recipe.model, effortLevel=recipe.effort, steps=[*map(_node, recipe.children)])


def _set(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _spelled(templates: dict[str, ir.Template]) -> dict[str, str]:
    return {name: spell(template) for name, template in templates.items()}


def _node(node: ir.Node) -> dict[str, Any]:
    children = [*map(_node, ir.children_of(node))]
    match node:
        case ir.Step():
            fields = _set(
                agent=node.agent,
                prompt=spell(node.prompt),
                artifacts=_spelled(node.artifacts),
                captureOutput=node.capture_output,
                completion=node.completion and _condition(node.completion),
                modelId=node.model,
                effortLevel=node.effort,
            )
        case ir.Watch():
            config = _spelled(node.templates) | node.data
            fields = _set(handler=node.handler, config=config, idleTimeoutSec=node.idle_timeout)
        case ir.Sequence():
            fields = _set(steps=children)
        case ir.Parallel():
            fields = _set(joinPolicy=node.join_policy, branches=children)
        case ir.Repeat():
            fields = _set(maxIterations=node.max_iterations, onMaxIterations=node.on_max_iterations, steps=children)
            fields |= _until(node.until) if node.until else {}
    return {"type": ir.kind_of(node), "id": node.id} | fields


def _until(condition: ir.Condition) -> dict[str, Any]:
    if condition.contains:
        return {"stopWhen": f"{spell((condition.contains.reference,))} contains {condition.contains.text}"}
    if condition.terminal is not None:
        return {"stopWhen": f"{condition.terminal}.terminal"}
    return {"stopCondition": _condition(condition)}


def _condition(condition: ir.Condition) -> dict[str, Any]:
    file = condition.file
    check = file and _set(
        path=spell(file.path), jsonPath=".".join(file.keys) if file.keys else "$", value=[*file.any_of]
    )
    return _set(containsText=condition.text, completionSignal=condition.signal, fileCheck=check)
