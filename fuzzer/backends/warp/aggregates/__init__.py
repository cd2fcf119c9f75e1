"""Tiles of vectors, matrices, quaternions, transforms and structs, for Warp."""
