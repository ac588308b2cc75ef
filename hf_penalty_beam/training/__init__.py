"""Fine-tuning, the coverage loss, and the Trainer callback."""
