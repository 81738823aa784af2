"""Values, their types, and the expressions and templates that make them. All of it is pure."""
