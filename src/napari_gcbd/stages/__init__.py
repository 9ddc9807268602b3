"""The three stages that make a model, for every channel, and the `Method` that does their work."""
