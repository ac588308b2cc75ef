// A Q-table's values and a translation memory's votes. Their formulas are in `qtable/table.py` and
// `memory/votes.py`, with the code that other devices run. Tests check that the two agree.
#include <float.h>

#include "kernels.h"

#define DEAD_SCORE -1e8f  // As in `top_k.py`.
#define TOKEN_BITS 21     // As in `states.py`.
#define KINDS 6

// The text token with the most attention, if the one at `taken` counts as having all but none.
INLINE Index most_attended(const float *attention, const uint8_t *is_text, Index length, Index taken) {
    Index best = 0;
    float most = -1;
    for (Index i = 0; i < length; i++) {
        float weight = i == taken ? FLT_MIN : attention[i] * is_text[i];
        if (weight > most) most = weight, best = i;
    }
    return best;
}

// Add the table's row for each of a beam's states. `attention` (rows, source length) and `totals` may be null.
// `weights`, `is_text` and `source_states` (source length, 4) have a row for each source.
void add_values(const Beams *beams, const float *attention, const float *totals, const float *weights,
                const uint8_t *is_text, const Index *source_states, Index count, const Index *states,
                const Index *starts, const int32_t *actions, const float *values) {
    for (Index row = 0, length = beams->source_length; count && row < beams->rows; row++) {
        Index sentence = beams->sentences[row / beams->beams], found[KINDS] = {0};
        float weight = weights[sentence], *scores = beams->scores + row * beams->size;
        if (!weight || (totals && totals[row] <= DEAD_SCORE)) continue;
        const Index *last = beams->tokens + (row + 1) * beams->length - 1, before = last[-(beams->length > 1)];
        Index wanted[KINDS] = {*last, ((Index)1 << 2 * TOKEN_BITS) + (before << TOKEN_BITS) + *last, -1, -1, -1, -1};
        if (attention) {
            Index first = most_attended(attention + row * length, is_text + sentence * length, length, -1);
            Index second = most_attended(attention + row * length, is_text + sentence * length, length, first);
            for (Index kind = 0; kind < 4; kind++)
                wanted[2 + kind] = source_states[(sentence * length + (kind < 3 ? first : second)) * 4 + kind];
        }
        // The binary searches advance together, so that their cache misses overlap.
        for (Index left = count; left > 1; left -= left / 2)
            UNROLL for (int kind = 0; kind < KINDS; kind++)
                found[kind] += (states[found[kind] + left / 2] <= wanted[kind]) * (left / 2);
        for (int kind = 0; kind < KINDS; kind++) {
            Index entry = starts[found[kind]], end = starts[found[kind] + (states[found[kind]] == wanted[kind])];
            for (; entry < end; entry++) scores[actions[entry]] += weight * values[entry];
        }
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
        if (previous[0] < 0 || (totals && totals[row] <= DEAD_SCORE)) continue;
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
