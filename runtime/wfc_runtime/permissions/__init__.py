"""Decides what a step may do. This is policy, applied to what an agent asks for; it is no sandbox."""
