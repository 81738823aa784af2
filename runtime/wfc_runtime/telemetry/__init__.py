"""Exports runs, their nodes and their turns as OpenTelemetry spans, if the standard variables ask for that."""
