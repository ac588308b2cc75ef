"""The papers' figures, in BLEU."""

# Lin et al. (2020): the duplicate term on CASIA, and the length term on NiuTrans.
EPSILON = {
    -1.0: 23.49,
    -0.7: 23.52,
    -0.4: 23.47,
    -0.2: 23.46,
    0.0: 23.42,
    0.2: 23.41,
    0.5: 23.41,
    1.0: 23.38,
}
THETA = {
    0.0: 26.29,
    0.1: 26.31,
    0.15: 26.35,
    0.2: 26.40,
    0.25: 26.34,
    0.3: 26.31,
    0.4: 26.29,
    0.5: 26.25,
}

# Pandramish and Sharma (2020), by coverage weight: the last checkpoint's score, and by K, the gains
# of reranking and of the oracle.
RERANKING = {
    0.0: (22.92, {3: (0.07, 0.55), 5: (0.15, 0.90), 7: (0.16, 1.01)}),
    0.1: (23.35, {3: (0.05, 0.51), 5: (0.15, 0.82), 7: (0.17, 0.99)}),
    0.2: (21.81, {3: (0.12, 0.91), 5: (0.15, 1.30), 7: (0.15, 1.30)}),
}
