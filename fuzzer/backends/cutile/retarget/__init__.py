"""cuTile's hooks for `fuzzer.retarget`. They run in the toolchain's interpreter."""
