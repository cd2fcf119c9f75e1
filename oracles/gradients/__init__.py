"""The gradients of tile programs in float64, each exact or within a derived bound."""
