"""The functions and classes that Triton's spellings refer to. A module defines those it needs."""


def _function(signature: str, *body: str) -> str:
    return "\n    ".join([f"@triton.jit\ndef {signature}:", *body])


DEFINITIONS = {
    "plus": _function("plus(a, b)", "return a + b"),
    "plus_pairs": _function("plus_pairs(a, x, b, y)", "return a + b, x + y"),
    "times": _function("times(a, b)", "return a * b"),
    "least": _function("least(a, b)", "return tl.minimum(a, b).to(a.dtype)"),
    "greatest": _function("greatest(a, b)", "return tl.maximum(a, b).to(a.dtype)"),
    "larger": _function("larger(a, b)", "if a > b:", "    return a", "return b"),
    "either": _function("either(first, a, b)", "if first:", "    b = a", "return b"),
    "same": _function("same(x, unused=0)", "return x"),
    "apply": _function("apply(function: tl.constexpr, x)", "return function(x)"),
    "Box": "class Box(typing.NamedTuple):\n    content: tl.tensor",
    "Cell": (
        "@triton.aggregate\nclass Cell:\n    content: tl.tensor\n\n"
        "    @triton.jit\n    def get(self):\n        return self.content"
    ),
}
