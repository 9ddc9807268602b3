"""Does a model fit an image? Its noise is read as the model's own was, and the two are compared."""
