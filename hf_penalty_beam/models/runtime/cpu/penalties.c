// The two default penalties, which take some sixty torch calls a step. Their formulas are in
// `generation/scorers/`, with the code that other devices run. A test checks that the two agree.
#include "kernels.h"

static float omission(const float *coverage, const float *byte_lengths, Index length, const float *limits) {
    float all = 0, on_text = 0, uncovered = 0, bytes = 0;
    for (Index i = 0; i < length; i++) all += coverage[i], on_text += coverage[i] * (byte_lengths[i] > 0);
    float spread = all / MAX(on_text, limits[0]);
    for (Index i = 0; i < length; i++)
        uncovered += MAX(1 - coverage[i] * spread, 0) * byte_lengths[i], bytes += byte_lengths[i];
    float share = (uncovered / MAX(bytes, 1) - limits[1]) / (limits[2] - limits[1]);
    return MIN(MAX(share, 0), 1);
}

// Penalise ending too early. `coverage` (rows, source length) may be null.
// `enough` and `byte_lengths` have a row for each source.
void charge_ends(const Beams *beams, const float *coverage, const float *enough, const float *byte_lengths,
                 const float *limits, Index end, float weight, float slack, float softness) {
    for (Index row = 0, size = beams->source_length; row < beams->rows; row++) {
        Index sentence = beams->sentences[row / beams->beams];
        float written = 4;
        for (Index i = 0; i < beams->length; i++)
            written += look_up_token(beams->byte_lengths, beams, beams->tokens[row * beams->length + i]);
        float x = (logf(written) + slack - enough[sentence]) / softness;
        float amount = MIN(x, 0) - log1pf(expf(-fabsf(x)));
        if (coverage) amount *= omission(coverage + row * size, byte_lengths + sentence * size, size, limits);
        if (end < beams->size) beams->scores[row * beams->size + end] += weight * amount;
    }
}

// Penalise repeats. With `attention` (rows, source length), `next_focus` is set to `focus` (rows, length)
// plus a column for this step.
// `allowed` has `occurrences` columns for each source, and `digit_budget` one.
void charge_repeats(const Beams *beams, const float *attention, const Index *focus, Index *next_focus,
                    const float *allowed, const float *digit_budget, Index occurrences, Index context,
                    float weight, float free) {
    Index length = beams->length;
    float byte_lengths[length], repeats[length];
    for (Index row = 0; row < beams->rows; row++) {
        const Index *tokens = beams->tokens + row * length;
        const float *current = attention ? attention + row * beams->source_length : 0;
        Index sentence = beams->sentences[row / beams->beams], most_attended = 0, repeat_count = 0;
        for (Index i = 1; current && i < beams->source_length; i++)
            most_attended = current[i] > current[most_attended] ? i : most_attended;
        for (Index i = 0; current && i <= length; i++)
            next_focus[row * (length + 1) + i] = i < length ? focus[row * length + i] : most_attended;

        float digits = 0;
        for (Index i = 0; i < length; i++) digits += look_up_token(beams->digits, beams, tokens[i]);
        for (Index i = 0; i < length; i++) {
            int is_free = digits < digit_budget[sentence] && look_up_token(beams->digits, beams, tokens[i]) > 0;
            byte_lengths[i] = is_free ? 0 : look_up_token(beams->byte_lengths, beams, tokens[i]);
        }
        for (Index i = 0; i < length; i++) {
            Index back = 0;
            float bytes = byte_lengths[i];
            for (; back < MIN(i, context) && tokens[i - 1 - back] == tokens[length - 1 - back]; back++)
                bytes += byte_lengths[length - 1 - back];
            repeats[i] = back && byte_lengths[i] > 0 ? bytes : 0;
            repeat_count += repeats[i] > free;
        }
        if (!repeat_count) continue;

        // A token that extends several repeats gets the largest penalty.
        float limit = allowed[sentence * occurrences + MIN(repeat_count, occurrences) - 1];
        float *scores = beams->scores + row * beams->size, *charged = repeats;
        for (Index i = 0; i < length; i++) {
            float excess = MAX(repeats[i] - limit, 0);
            if (current) excess *= current[focus[row * length + i]] / current[most_attended];
            charged[i] = excess > 0 && tokens[i] < beams->size ? scores[tokens[i]] - weight * excess : NAN;
        }
        for (Index i = 0; i < length; i++)
            if (!isnan(charged[i])) scores[tokens[i]] = MIN(scores[tokens[i]], charged[i]);
    }
}
