"""How scalar programs are drawn."""
