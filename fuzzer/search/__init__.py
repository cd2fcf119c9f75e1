"""Campaigns and `compare`: one loop, fed by sources of cases."""
