"""Describes a document's fields once, for its parser, its JSON Schema and its reference tables."""
