"""Turn posts into features: the encoder's scores and embeddings, and the blocks of a recipe."""
