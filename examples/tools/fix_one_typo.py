"""An agent: runs the tests, and corrects the first misspelt attribute in the file that its prompt names."""

import difflib
import sys
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, ".")

source = Path(sys.stdin.read().strip())
try:
    unittest.defaultTestLoader.loadTestsFromName("shop.checks").debug()
except AttributeError as error:
    (meant,) = difflib.get_close_matches(error.name, dir(error.obj), n=1)
    source.write_text(source.read_text().replace(f".{error.name}", f".{meant}"))
    print(f"{source}: {error.name} -> {meant}")
else:
    print("Nothing to fix.")
