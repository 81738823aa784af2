"""Lets commands use git, without letting them lose history.

Git must be able to write beside and over what it should keep, so no wall can tell a commit from a loss. Commands get a
private `.git` instead, which borrows the real one's objects. After each command, what it added is carried back.
"""
