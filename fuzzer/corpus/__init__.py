"""The findings on disk: their records, migrations, replay and bisection."""
