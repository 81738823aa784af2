"""Every command, under the heading that `wfc --help` gives it."""

# name: ("module.function" in this package, summary)
GROUPS = {
    "Write and check recipes": {
        "new": ("new.new", "Draft a recipe, or copy a bundled one."),
        "validate": ("validate.validate", "Report every error and warning in recipes."),
        "compile": ("compile.compile_recipes", "Write each recipe's plan and machine module."),
        "test": ("test.test", "Run scenarios against recipes, with no agent."),
        "explore": ("explore.explore", "List every way a recipe can end or wait."),
        "compare": ("compare.compare", "Say what a change to a recipe does."),
        "graph": ("graph.graph", "Draw a recipe or its machines."),
        "explain": ("explain.explain", "Describe a diagnostic."),
        "schema": ("schema.schema", "Print the JSON Schema of recipes."),
        "recipes": ("recipes.recipes", "List the recipes that can be run by name."),
        "agents": ("agents.agents", "List the agents that steps can name."),
    },
    "Run": {
        "run": ("run.run", "Run a plan or a recipe."),
        "worker": ("worker.worker", "Take runs from a shared Postgres database."),
    },
    "Follow a run": {
        "list": ("list_runs.list_runs", "List runs, with those that wait for you first."),
        "status": ("status.status", "Show where a run stands."),
        "logs": ("logs.logs", "Print a run's transcript."),
        "stats": ("stats.stats", "Show how past runs ended, and what each step took."),
        "wait": ("status.wait", "Block until a run pauses or ends."),
        "ui": ("ui.ui", "Follow and steer runs in a browser."),
        "monitor": ("monitor.monitor", "Follow and steer runs in the terminal."),
        "mcp": ("mcp.mcp", "Serve runs to a chat client over MCP."),
    },
    "Steer a run": {
        "reply": ("steer.reply", "Answer a waiting step, or steer a running one."),
        "allow": ("steer.allow", "Grant a step's request for access."),
        "deny": ("steer.deny", "Turn down a step's request for access."),
        "approve": ("steer.approve", "Let a run go on past an approval."),
        "reject": ("steer.reject", "Turn down an approval, which fails it."),
        "pause": ("steer.pause", "Let running turns finish, and start nothing more."),
        "resume": ("steer.resume", "Go on with a paused run."),
        "retry": ("steer.retry", "Try a failed or aborted run's work again."),
        "revise": ("steer.revise", "Replace the top-level nodes that have not started."),
        "cancel": ("steer.cancel", "Stop a run and all its processes."),
        "delete": ("delete.delete", "Delete finished runs."),
    },
    "Look back and go back": {
        "diff": ("changes.diff", "Show what a run or a node changed."),
        "undo": ("changes.undo", "Take a run's changes back."),
        "rerun": ("rerun.rerun", "Run an edited recipe again, reusing what is the same."),
        "apply": ("changes.apply", "Bring in the changes of a run that worked elsewhere."),
    },
    "Set up": {
        "lsp": ("lsp.lsp", "Serve an editor: checks, completion and renaming."),
        "doctor": ("doctor.doctor", "Check which coding agents are installed and working."),
        "trust": ("trust.trust", "Let this workspace's recipes and settings run."),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
# These start no process and open no database, so they work on Windows too.
PORTABLE = (*GROUPS["Write and check recipes"], "lsp")
