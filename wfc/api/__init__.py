"""The Python API. `import wfc` loads each part on first use."""
