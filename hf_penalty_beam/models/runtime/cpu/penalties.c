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

enum { STOP = 1, DOT = 2, COMMA = 4, CLOSER = 8, ABBREVIATED = 16, CONTINUES = 32 };
typedef struct { float enough, sentences, charged_stops, comma_penalty; } Ending;

// Penalise ending too early. `coverage` (rows, source length) may be null.
// `endings` and `byte_lengths` have a row for each source. `marks` is by token.
void charge_ends(const Beams *beams, const float *coverage, const Ending *endings, const float *byte_lengths,
                 const Index *marks, const Index *stops, Index stop_count, Index end, float weight,
                 float min_coverage, float omission_low, float omission_high, float slack, float softness,
                 float max_end, float max_stop) {
    float limits[] = {min_coverage, omission_low, omission_high};
    for (Index row = 0, size = beams->source_length; row < beams->rows; row++) {
        Index sentence = beams->sentences[row / beams->beams], current = 1, last = 0, before_last = 0;
        Ending ending = endings[sentence];
        float written = 4, *scores = beams->scores + row * beams->size;
        for (Index i = 0; i < beams->length; i++) {
            Index token = MIN((uint64_t)beams->tokens[row * beams->length + i], (uint64_t)beams->table_size - 1);
            written += beams->byte_lengths[token];
            if (marks[token] & CLOSER) continue;
            current += last & STOP || (last & DOT && !(before_last & ABBREVIATED || marks[token] & CONTINUES));
            before_last = last, last = marks[token];
        }
        float x = (logf(written) + (coverage ? slack : 0) - ending.enough) / softness;
        float amount = MIN(x, 0) - log1pf(expf(-fabsf(x)));
        if (coverage) amount *= omission(coverage + row * size, byte_lengths + sentence * size, size, limits);

        int has_stopped = last & (STOP | DOT);
        if (end < beams->size && !(has_stopped && current >= ending.sentences))
            scores[end] += weight * (MAX(amount, -max_end) - (last & COMMA ? ending.comma_penalty : 0));
        if (has_stopped || current != ending.sentences) continue;
        Index charged = last & ABBREVIATED ? STOP : (Index)ending.charged_stops;
        for (Index i = 0; i < stop_count; i++)
            if (stops[i] < beams->size && marks[stops[i]] & charged)
                scores[stops[i]] += weight * MAX(amount, -max_stop);
    }
}

// Penalise repeats. With `attention` (rows, source length), `next_focus` is set to `focus` (rows, length)
// plus a column for this step.
// `allowed` has `occurrences` columns for each source, and `digit_budget` one. `letters` is by token.
void charge_repeats(const Beams *beams, const float *attention, const Index *focus, Index *next_focus,
                    const float *allowed, const float *digit_budget, const float *letters, Index occurrences,
                    Index context, float weight, float free, float near) {
    Index length = beams->length;
    float lengths[length], repeats[length];
    for (Index row = 0; row < beams->rows; row++) {
        const Index *tokens = beams->tokens + row * length;
        const float *current = attention ? attention + row * beams->source_length : 0;
        Index sentence = beams->sentences[row / beams->beams], most_attended = 0, repeat_count = 0;
        for (Index i = 1; current && i < beams->source_length; i++)
            most_attended = current[i] > current[most_attended] ? i : most_attended;
        for (Index i = 0; current && i <= length; i++)
            next_focus[row * (length + 1) + i] = i < length ? focus[row * length + i] : most_attended;

        float digits = 0, all_letters = 0, all_bytes = 0;
        for (Index i = 0; i < length; i++) {
            digits += look_up_token(beams->digits, beams, tokens[i]);
            all_letters += look_up_token(letters, beams, tokens[i]);
            all_bytes += look_up_token(beams->byte_lengths, beams, tokens[i]);
        }
        for (Index i = 0; i < length; i++) {
            int is_free = digits < digit_budget[sentence] && look_up_token(beams->digits, beams, tokens[i]) > 0;
            lengths[i] = is_free ? 0 : look_up_token(letters, beams, tokens[i]);
        }
        for (Index i = 0; i < length; i++) {
            Index back = 0;
            float matched = lengths[i];
            for (; back < MIN(i, context) && tokens[i - 1 - back] == tokens[length - 1 - back]; back++)
                matched += lengths[length - 1 - back];
            repeats[i] = back && lengths[i] > 0 ? matched : 0;
            repeat_count += repeats[i] > free;
        }
        if (!repeat_count) continue;

        // A token that extends several repeats gets the largest penalty.
        float limit = allowed[sentence * occurrences + MIN(repeat_count, occurrences) - 1];
        limit = MAX(limit * all_letters / MAX(all_bytes, 1), free);
        float *scores = beams->scores + row * beams->size, *charged = repeats, distance = 0;
        for (Index i = length - 1; i >= 0; i--) {
            float excess = MAX(repeats[i] - limit, 0);
            distance += lengths[i];
            if (current) excess *= current[focus[row * length + i]] / current[most_attended];
            else excess *= near / MAX(distance, near);
            charged[i] = excess > 0 && tokens[i] < beams->size ? scores[tokens[i]] - weight * excess : NAN;
        }
        for (Index i = 0; i < length; i++)
            if (!isnan(charged[i])) scores[tokens[i]] = MIN(scores[tokens[i]], charged[i]);
    }
}
