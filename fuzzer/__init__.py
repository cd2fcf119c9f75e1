"""Everything with effects: backends, workers, the campaign, the corpus and the command line."""
