"""What looks wrong in a translation, judged without a model."""
