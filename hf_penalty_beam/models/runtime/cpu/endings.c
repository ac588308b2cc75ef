// The two scorers of `generation/scorers/ending.py`, which take some thirty torch calls a step.
#include "kernels.h"

#define MAX_MISSING_BYTES 3  // A character has up to four bytes.

// Move the probability of some tokens to their merge targets.
// `moves` is (3, count): each token, its target's index in `targets`, and whether it is a line break.
// The first `ends` tokens are the model's own end tokens, whose target is `targets[0]`.
void merge_ends(const Beams *beams, const Index *moves, Index count, const Index *targets,
                Index target_count, Index ends) {
    const Index *tokens = moves, *target_of = moves + count, *is_break = moves + 2 * count;
    float sums[target_count];
    for (Index row = 0; row < beams->rows; row++) {
        float *scores = beams->scores + row * beams->size, top = -3e38f;
        int has_text = 0, may_end = 0;
        for (Index i = 0; i < beams->length && !has_text; i++)
            has_text = look_up_token(beams->byte_lengths, beams, beams->tokens[row * beams->length + i]) > 0;
        for (Index i = 0; i < ends; i++) may_end |= scores[tokens[i]] != -INFINITY;
        for (Index i = 0; i < count; i++)
            if (has_text || !is_break[i]) top = MAX(scores[tokens[i]], top);
        memset(sums, 0, sizeof sums);
        for (Index i = 0; i < count; i++)
            if (has_text || !is_break[i])
                sums[target_of[i]] += expf(scores[tokens[i]] - top), scores[tokens[i]] = -INFINITY;
        for (Index i = !may_end; i < target_count; i++) scores[targets[i]] = logf(sums[i]) + top;
    }
}

// Ban tokens that would break a character. The tables are those of `models/fragments.py`:
// `missing_after` has `table_size` columns, and the others have `count`.
void keep_characters_whole(const Beams *beams, const Index *continuations, const uint8_t *may_follow, Index count,
                           const Index *missing_after, Index table_size) {
    float kept[count + 1];
    for (Index row = 0; row < beams->rows; row++) {
        const Index *tokens = beams->tokens + row * beams->length;
        float *scores = beams->scores + row * beams->size;
        Index missing = 0;
        for (Index i = MAX(0, beams->length - MAX_MISSING_BYTES); i < beams->length; i++)
            missing = missing_after[missing * table_size + MIN((uint64_t)tokens[i], (uint64_t)table_size - 1)];
        for (Index i = 0; i < count; i++)
            kept[i] = may_follow[missing * count + i] ? scores[continuations[i]] : -INFINITY;
        for (Index token = 0; missing && token < beams->size; token++) scores[token] = -INFINITY;
        for (Index i = 0; i < count; i++) scores[continuations[i]] = kept[i];
    }
}
