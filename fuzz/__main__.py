"""usage: python -m fuzz TARGET [libFuzzer options]"""

import random
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["streamproto"]):
    from .targets import TARGETS

from .mutations import mutate_blocks

_FUZZ_DIRECTORY = Path(__file__).parent
_BYTE_MUTATION_PROBABILITY = 0.3


def _mutate_input(data: bytes, max_size: int, seed: int) -> bytes:
    rng = random.Random(seed)
    if rng.random() < _BYTE_MUTATION_PROBABILITY:
        return bytes(atheris.Mutate(data, max_size))
    return mutate_blocks(data, rng)[:max_size]


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nTARGET must be one of {', '.join(TARGETS)}")
    target_name = sys.argv[1]
    corpus_directory = _FUZZ_DIRECTORY / "work" / target_name
    corpus_directory.mkdir(parents=True, exist_ok=True)
    arguments = [
        sys.argv[0],
        f"-dict={_FUZZ_DIRECTORY / 'protocol.dict'}",
        "-max_len=8000",
        "-timeout=10",
        f"-artifact_prefix={corpus_directory}-",
        *sys.argv[2:],
        str(corpus_directory),  # libFuzzer writes new inputs to the first directory
        str(_FUZZ_DIRECTORY / "seeds" / target_name),
    ]
    atheris.Setup(arguments, TARGETS[target_name], custom_mutator=_mutate_input)
    atheris.Fuzz()


main()
