"""The verdict's evidence, and what only the model can add: trials, maps and a methods paragraph."""
