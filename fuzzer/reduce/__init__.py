"""From a failing case to a finding: confirm it, shrink it and try its neighbours."""
