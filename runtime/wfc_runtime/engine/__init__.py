"""Drives runs on asyncio: commits what the core changed, and only then carries out its commands."""
