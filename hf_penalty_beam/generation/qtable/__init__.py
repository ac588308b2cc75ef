"""The Q-table, a learned bonus for each token in each state: how it is learned, stored and applied."""
