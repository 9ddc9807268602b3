"""The dock widgets. They hold no state: they call `stages`, and show `results` and jobs."""
