"""Choose among the hypotheses of several checkpoints, or merge the checkpoints."""
