"""The `tile-gradient` family: Warp's tile programs, run backwards under `wp.Tape`."""
