"""Fine-tuning, tuning, checkpoint reranking, evaluation, and export to the Hub."""
