// A Q-table's values and a translation memory's votes. Their formulas are in `qtable/table.py` and
// `memory/votes.py`, with the code that other devices run. Tests check that the two agree.
#include "kernels.h"

// Add `weights[row]` times the table's row for each of the `wanted` states (rows, kinds) that it has.
void add_values(float *scores, Index rows, Index size, const Index *wanted, Index kinds, const float *weights,
                Index count, const Index *states, const Index *starts, const int32_t *actions, const float *values) {
    for (Index row = 0; count && row < rows; row++, wanted += kinds, scores += size) {
        if (!weights[row]) continue;
        // The binary searches advance together, so that their cache misses overlap.
        Index found[kinds];
        memset(found, 0, sizeof found);
        for (Index left = count; left > 1; left -= left / 2)
            for (Index kind = 0; kind < kinds; kind++)
                found[kind] += (states[found[kind] + left / 2] <= wanted[kind]) * (left / 2);
        Index firsts[kinds], ends[kinds];
        for (Index kind = 0; kind < kinds; kind++) {
            firsts[kind] = starts[found[kind]], ends[kind] = starts[found[kind] + (states[found[kind]] == wanted[kind])];
            __builtin_prefetch(actions + firsts[kind]), __builtin_prefetch(values + firsts[kind]);
        }
        float weight = weights[row];
        for (Index kind = 0; kind < kinds; kind++)
            for (Index entry = firsts[kind]; entry < ends[kind]; entry++) scores[actions[entry]] += weight * values[entry];
    }
}

#define LONGEST_RUN 4
#define MAX_SURPRISAL 20.f
typedef struct { float constant, similarity, tokens, bigrams, surprisal, repeated; } Weights;

INLINE float exponent(Weights w, const float *similarity, const float *shares, Index matches, Index match) {
    return w.constant + w.similarity * similarity[match] + w.tokens * shares[match] + w.bigrams * shares[matches + match];
}

// `attention` is (rows, source length). `log_sums` has each row's log Σ exp, and `totals` tells dead beams.
// The tables after them have a row for each source, as in `Votes`. Padding has a negative previous token.
void add_votes(const Beams *beams, const float *attention, const float *log_sums, const float *totals,
               const Index *previous_tokens, const Index *owners, const Index *slots, const Index *all_candidates,
               const float *factors, const float *similarities, const float *all_shared, const Weights *weights,
               Index votes, Index distinct, Index matches) {
    Index width = (distinct / LANES + 1) * LANES;
    float shares[2 * matches], unprompted[matches], surprisals[width], repeated[width], sums[width], plain[width];
    for (Index row = 0; row < beams->rows; row++) {
        Index sentence = beams->sentences[row / beams->beams], first = sentence * votes, used = 0;
        const Index *previous = previous_tokens + first, *last = beams->tokens + (row + 1) * beams->length - 1;
        if (previous[0] < 0 || (totals && totals[row] <= -1e8f)) continue;
        const Index *candidates = all_candidates + sentence * distinct;
        const float *similarity = similarities + sentence * matches;
        const float *shared = all_shared + sentence * beams->source_length * 2 * matches;
        float *scores = beams->scores + row * beams->size;

        memset(shares, 0, sizeof shares), memset(sums, 0, sizeof sums), memset(plain, 0, sizeof plain);
        for (Index column = 0; column < beams->source_length; column++, shared += 2 * matches)
            for (Index i = 0; i < 2 * matches; i++) shares[i] += attention[row * beams->source_length + column] * shared[i];
        for (Index match = 0; match < matches; match++)
            unprompted[match] = expf(exponent(weights[0], similarity, shares, matches, match));
        memset(surprisals, 0, sizeof surprisals), memset(repeated, 0, sizeof repeated);
        for (Index slot = 0; slot < distinct; slot++)
            surprisals[slot] = MIN(log_sums[row] - scores[candidates[slot]], MAX_SURPRISAL);
        for (Index back = 0; back < beams->length - 1; back++)
            for (Index slot = 0; slot < distinct; slot++)
                repeated[slot] = candidates[slot] == last[-back] ? 1 : repeated[slot];

        // Most votes have no run. They are added up first, and need one exponential for each candidate.
        for (Index vote = 0; vote < votes && previous[vote] >= 0; vote++) {
            Index run = 0, slot = slots[first + vote], match = owners[first + vote];
            while (run < MIN(LONGEST_RUN, MIN(vote + 1, beams->length)) && previous[vote - run] == last[-run]) run++;
            Weights w = weights[run];
            float factor = factors[first + vote], own = w.surprisal * surprisals[slot] + w.repeated * repeated[slot];
            if (run) sums[slot] += factor * expf(exponent(w, similarity, shares, matches, match) + own);
            else plain[slot] += factor * unprompted[match];
            used = MAX(used, slot + 1);
        }
        Weights w = weights[0];
        for (Index slot = 0; slot < used; slot += LANES)
            AT(sums + slot) += AT(plain + slot) * exponential(w.surprisal * AT(surprisals + slot) + w.repeated * AT(repeated + slot));
        for (Index slot = 0; slot < used; slot++) scores[candidates[slot]] += logf(1 + sums[slot]);
    }
}
