// The two scorers of `scorers/ending.py`, which take torch some thirty calls a step.
#include "kernels.h"

#define MOST_LACKING 3  // Bytes of a character.

// `moves` is (3, count): tokens, the place of each one's heir in `heirs`, and whether it is a line break.
// The first `ends` are the model's own end tokens, and the first heir is theirs.
void merge_ends(const Beams *beams, const Index *moves, Index count, const Index *heirs, Index places, Index ends) {
    const Index *tokens = moves, *heir_of = moves + count, *is_break = moves + 2 * count;
    float sums[places];
    for (Index row = 0; row < beams->rows; row++) {
        float *scores = beams->scores + row * beams->size, top = -3e38f;
        int has_text = 0, may_end = 0;
        for (Index i = 0; i < beams->length && !has_text; i++)
            has_text = of_token(beams->widths, beams, beams->tokens[row * beams->length + i]) > 0;
        for (Index i = 0; i < ends; i++) may_end |= scores[tokens[i]] != -INFINITY;
        for (Index i = 0; i < count; i++)
            if (has_text || !is_break[i]) top = MAX(scores[tokens[i]], top);
        memset(sums, 0, sizeof sums);
        for (Index i = 0; i < count; i++)
            if (has_text || !is_break[i])
                sums[heir_of[i]] += expf(scores[tokens[i]] - top), scores[tokens[i]] = -INFINITY;
        for (Index i = !may_end; i < places; i++) scores[heirs[i]] = logf(sums[i]) + top;
    }
}

// The tables are those of `models/fragments.py`. `lacking_after` has `known` columns, and the others `count`.
void keep_characters_whole(const Beams *beams, const Index *continuing, const uint8_t *may_follow, Index count,
                           const Index *lacking_after, Index known) {
    float kept[count + 1];
    for (Index row = 0; row < beams->rows; row++) {
        const Index *tokens = beams->tokens + row * beams->length;
        float *scores = beams->scores + row * beams->size;
        Index lacking = 0;
        for (Index i = MAX(0, beams->length - MOST_LACKING); i < beams->length; i++)
            lacking = lacking_after[lacking * known + MIN((uint64_t)tokens[i], (uint64_t)known - 1)];
        for (Index i = 0; i < count; i++)
            kept[i] = may_follow[lacking * count + i] ? scores[continuing[i]] : -INFINITY;
        for (Index token = 0; lacking && token < beams->size; token++) scores[token] = -INFINITY;
        for (Index i = 0; i < count; i++) scores[continuing[i]] = kept[i];
    }
}
