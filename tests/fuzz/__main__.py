"""`python -m tests.fuzz TARGET FOLDER [libFuzzer flags]`: fuzz one target, keeping its corpus and faults in FOLDER."""

import sys
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["wfc_grammars", "wfc_compiler", "wfc_runtime"], enable_loader_override=False):
    from tests.fuzz.targets import TARGETS, WORDS

name, folder, *flags = sys.argv[1:]
target, seeds = TARGETS[name]
corpus, faults, words = Path(folder, name), Path(folder, "faults"), Path(folder, f"{name}.dict")


def attempt(data):
    """Keeps one input for each line that raises, and goes on, so that one fault does not hide the next."""
    try:
        target(data)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        kept = faults / f"{name}-{Path(frame.filename).stem}-{frame.lineno}"
        if not kept.exists():
            kept.write_bytes(data)
            traceback.print_exc()


corpus.mkdir(parents=True, exist_ok=True)
faults.mkdir(exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
words.write_text("".join('"' + "".join(f"\\x{byte:02x}" for byte in word.encode()) + '"\n' for word in WORDS))
options = [f"-dict={words}", f"-artifact_prefix={faults}/{name}-", "-timeout=25", "-print_final_stats=1"]
atheris.Setup([sys.argv[0], str(corpus), *options, *flags], attempt)
atheris.Fuzz()
