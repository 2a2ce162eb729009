"""From a recipe file to cached stages and a report."""
