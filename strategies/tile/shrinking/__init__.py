"""What the shrinker and a finding's table may change in a tile program."""
