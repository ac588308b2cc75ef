"""What Markdown and HTML share: source → pieces → runs of prose → passages, spliced back in."""
