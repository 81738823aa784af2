"""Decides what a step may do, from the rules and from the answers that a person gives."""
