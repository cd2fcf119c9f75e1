"""The Hypothesis strategy that draws a tile program."""
