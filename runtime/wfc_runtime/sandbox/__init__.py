"""Confines the commands that no rule covers, so that they can run unasked.

`Sandbox` serves one turn. It works out the `Walls` from the turn's policy, and a `Jail` puts them up with the operating
system's own means. What walls cannot do is done between commands: new protected files are moved aside, and commits are
carried from a private copy of `.git` to the real one. `AgentShell` routes a coding agent's own shell tool through it.
"""
