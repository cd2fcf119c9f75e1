"""The public functions of `triton.language`, and why no generated kernel calls some of them."""

import importlib
import inspect

from fuzzer.backends.backend import ApiArea

_RANDOM = "philox philox_impl rand rand4x randint randint4x randn randn4x"

_LEFT_OUT = {
    **dict.fromkeys(
        (*_RANDOM.split(), "pair_uniform_to_normal", "uint_to_uniform_float"),
        "the documentation gives no values for its random numbers",
    ),
    "atomic_poll": "it waits for another block, which may never run",
    "make_block_ptr": "drawn up to 3.8; later releases only raise",
}


def areas() -> list[ApiArea]:
    language = importlib.import_module("triton.language")
    # A function that is written in Triton itself keeps its Python function in `fn`.
    members = ((name, getattr(language, name)) for name in language.__all__)
    functions = [name for name, each in members if inspect.isroutine(getattr(each, "fn", each))]
    return [ApiArea("triton.language", "tl", functions, _LEFT_OUT)]
