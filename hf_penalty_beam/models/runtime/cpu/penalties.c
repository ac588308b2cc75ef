// The two default penalties, which take torch some sixty calls a step. Their formulas are in
// `scorers/`, with the code that other devices run, and a test holds the two equal.
#include "kernels.h"

static float omission(const float *coverage, const float *widths, Index length, const float *limits) {
    float all = 0, on_text = 0, lacking = 0, width = 0;
    for (Index i = 0; i < length; i++) all += coverage[i], on_text += coverage[i] * (widths[i] > 0);
    float spread = all / MAX(on_text, limits[0]);
    for (Index i = 0; i < length; i++)
        lacking += MAX(1 - coverage[i] * spread, 0) * widths[i], width += widths[i];
    float share = (lacking / MAX(width, 1) - limits[1]) / (limits[2] - limits[1]);
    return MIN(MAX(share, 0), 1);
}

// `coverage` (rows, source length) may be null. `enough` and `widths` have a row for each source.
void charge_ends(const Beams *beams, const float *coverage, const float *enough, const float *widths,
                 const float *limits, Index end, float weight, float slack, float softness) {
    for (Index row = 0, size = beams->source_length; row < beams->rows; row++) {
        Index sentence = beams->sentences[row / beams->beams];
        float written = 4;
        for (Index i = 0; i < beams->length; i++)
            written += of_token(beams->widths, beams, beams->tokens[row * beams->length + i]);
        float x = (logf(written) + slack - enough[sentence]) / softness;
        float amount = MIN(x, 0) - log1pf(expf(-fabsf(x)));
        if (coverage) amount *= omission(coverage + row * size, widths + sentence * size, size, limits);
        if (end < beams->size) beams->scores[row * beams->size + end] += weight * amount;
    }
}

// With `attention` (rows, source length), `later` is set to `focus` (rows, length) and one more column.
// `allowed` has `occurrences` columns for each source, and `digit_budget` one.
void charge_repeats(const Beams *beams, const float *attention, const Index *focus, Index *later,
                    const float *allowed, const float *digit_budget, Index occurrences, Index context,
                    float weight, float free) {
    Index length = beams->length;
    float widths[length], repeats[length];
    for (Index row = 0; row < beams->rows; row++) {
        const Index *tokens = beams->tokens + row * length;
        const float *now = attention ? attention + row * beams->source_length : 0;
        Index sentence = beams->sentences[row / beams->beams], most = 0, times = 0;
        for (Index i = 1; now && i < beams->source_length; i++) most = now[i] > now[most] ? i : most;
        for (Index i = 0; now && i <= length; i++)
            later[row * (length + 1) + i] = i < length ? focus[row * length + i] : most;

        float digits = 0;
        for (Index i = 0; i < length; i++) digits += of_token(beams->digits, beams, tokens[i]);
        for (Index i = 0; i < length; i++) {
            int is_free = digits < digit_budget[sentence] && of_token(beams->digits, beams, tokens[i]) > 0;
            widths[i] = is_free ? 0 : of_token(beams->widths, beams, tokens[i]);
        }
        for (Index i = 0; i < length; i++) {
            Index back = 0;
            float width = widths[i];
            for (; back < MIN(i, context) && tokens[i - 1 - back] == tokens[length - 1 - back]; back++)
                width += widths[length - 1 - back];
            repeats[i] = back && widths[i] > 0 ? width : 0;
            times += repeats[i] > free;
        }
        if (!times) continue;

        // A token may extend several repeats, and pays for the dearest.
        float limit = allowed[sentence * occurrences + MIN(times, occurrences) - 1];
        float *scores = beams->scores + row * beams->size, *charged = repeats;
        for (Index i = 0; i < length; i++) {
            float excess = MAX(repeats[i] - limit, 0);
            if (now) excess *= now[focus[row * length + i]] / now[most];
            charged[i] = excess > 0 && tokens[i] < beams->size ? scores[tokens[i]] - weight * excess : NAN;
        }
        for (Index i = 0; i < length; i++)
            if (!isnan(charged[i])) scores[tokens[i]] = MIN(scores[tokens[i]], charged[i]);
    }
}
