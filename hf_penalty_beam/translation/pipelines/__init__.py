"""The translation pipeline of Transformers 4, and its evaluator, over `Translator`."""
