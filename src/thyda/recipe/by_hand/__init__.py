"""The single-stage commands, which take a recipe's settings but not its data or cache."""
