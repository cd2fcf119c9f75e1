"""One folder for each DSL: its capabilities, its emitter and the rules that name its failures."""
