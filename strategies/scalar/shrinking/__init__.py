"""The moves that shrink a scalar program. Their candidates may be invalid."""
