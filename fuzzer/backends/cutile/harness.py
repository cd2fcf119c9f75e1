"""The host code of a cuTile repro."""

from fuzzer.backends.harness import Harness


class CuTileHarness(Harness):
    fresh_cache = 'os.environ["CUDA_TILE_CACHE_DIR"] = "off"'
    version = "ct.__version__"
    builds_kernels_apart = True

    def retuned(self, kernel: str, other: str) -> str | None:
        (old, _, function), (new, _, other_function) = (x.partition("\n") for x in (kernel, other))
        if function != other_function:
            return None
        before, after = _hints(old), _hints(new)
        # A hint that is dropped goes back to its default, which for `opt_level` is not None.
        after = {name: "3" if name == "opt_level" else "None" for name in before} | after
        changes = (f"{name}={value}" for name, value in after.items() if before.get(name) != value)
        return f"kernel.replace_hints({', '.join(changes)})"


def _hints(decorator: str) -> dict[str, str]:
    hints = decorator.partition("(")[2].removesuffix(")").split(", ")
    return {name: value for name, _, value in (hint.partition("=") for hint in hints if hint)}
