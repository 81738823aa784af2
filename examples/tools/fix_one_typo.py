"""An agent: runs the examples in the file that its prompt names, and corrects the first misspelt attribute."""

import difflib
import doctest
import runpy
import sys
from pathlib import Path

source = Path(sys.stdin.read().strip())
names = runpy.run_path(str(source))
try:
    for example in doctest.DocTestParser().get_examples(source.read_text().replace('"""', "")):
        exec(example.source, names)
except AttributeError as error:
    (meant,) = difflib.get_close_matches(error.name, dir(error.obj), n=1)
    source.write_text(source.read_text().replace(f".{error.name}", f".{meant}"))
    print(f"{source}: {error.name} -> {meant}")
else:
    print("Nothing to fix.")
