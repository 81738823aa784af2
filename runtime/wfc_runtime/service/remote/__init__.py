"""Runs whose workers share no disk with their launcher, as every machine but the worker sees them."""
