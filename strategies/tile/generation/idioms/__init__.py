"""Draws the idioms of real kernels, such as a softmax, from plain ops on the values in scope."""
