// Passes over a table of scores, with `size` tokens in a row.
//
// A row is read twice: for the maxima of its groups, and for its softmax's sum. Its highest scores are then
// found in the few groups with high maxima. Groups are strided, since likely tokens are often neighbours.
#include <float.h>

#include "kernels.h"

#define GROUP 32
#define DEAD_SCORE -1e8f  // As in `top_k.py`.
#define MAX_ERROR 1.f     // Of an estimated logit: eight standard deviations on the worst model tried.
#define NEGLIGIBLE -6.f   // Below this log-probability, an estimate's error does not show in the softmax's sum.

typedef struct {
    float *scores, *peaks, peak;  // `peaks[g]` is at least the highest of tokens `g`, `g + groups`, and so on.
    Index size, groups;
} Row;

// Enough groups for the `count` highest scores to fall mostly in different ones.
INLINE Index groups_for(Index size, Index count) { return (MAX(size / GROUP, 4 * count) / LANES + 1) * LANES; }

static Row read_row(float *scores, Index size, float *peaks, Index groups) {
    Floats high = broadcast(-INFINITY);
    for (Index group = 0; group < groups; group += LANES) AT(peaks + group) = high;
    Index whole = size / LANES * LANES;
    for (Index start = 0; start < whole; start += groups)
        for (Index group = 0, end = MIN(groups, whole - start); group < end; group += LANES)
            AT(peaks + group) = maximum(AT(scores + start + group), AT(peaks + group));
    for (Index token = whole; token < size; token++)
        peaks[token % groups] = MAX(scores[token], peaks[token % groups]);
    for (Index group = 0; group < groups; group += LANES) high = maximum(AT(peaks + group), high);
    return (Row){scores, peaks, max_of_lanes(high), size, groups};
}

// The first group from `group` on whose peak exceeds `floor`, or else `groups`.
INLINE Index next_above(Row row, Index group, float floor) {
    for (; group < row.groups; group += LANES - group % LANES) {
        unsigned lanes = lanes_above(AT(row.peaks + group - group % LANES), floor) >> group % LANES;
        if (lanes) return group + __builtin_ctz(lanes);
    }
    return row.groups;
}

INLINE Index count_above(Row row, float floor) {
    Ints above = {0};
    for (Index group = 0; group < row.groups; group += LANES) above -= AT(row.peaks + group) > floor;
    return sum_of_lanes(__builtin_convertvector(above, Floats));
}

// Raise `floor` until few more than `count` groups exceed it, by bisection.
static float floor_of_top(Row row, Index count, float floor) {
    if (count_above(row, floor) <= count + 2) return floor;
    float high = row.peak, reach = 8;
    for (int round = 0; round < 64; round++, reach *= 4) {
        float middle = MAX(high - reach, floor / 2 + high / 2);
        Index above = count_above(row, middle);
        if (above < count) high = middle;
        else floor = middle;
        if (above >= count && above <= count + 2) break;
    }
    return floor;
}

// The table is larger than the cache, so the `next` row is fetched while the exponentials are computed.
static float row_log_sum_exp(Row row, const float *next) {
    if (row.peak == -INFINITY) return NAN;  // Every score is -inf or NaN.
    Index whole = row.size / (4 * LANES) * (4 * LANES);
    Floats sum = {0};
    for (Index i = 0; i < whole; i += 4 * LANES) {
        const Floats *v = (const Floats *)(row.scores + i);
        UNROLL for (int line = 0; line < 4 * LANES; line += 16) __builtin_prefetch(next + i + line, 0, 2);
        sum += (exponential(v[0] - row.peak) + exponential(v[1] - row.peak))
               + (exponential(v[2] - row.peak) + exponential(v[3] - row.peak));
    }
    float rest = 0;
    for (Index i = whole; i < row.size; i++) rest += expf(row.scores[i] - row.peak);
    return row.peak + logf(sum_of_lanes(sum) + rest);
}

static void sum_rows(float *table, Index rows, Index size, const float *totals, float *sums, Index normalise) {
    float peaks[groups_for(size, 0)];
    SHARED for (Index r = 0; r < rows; r++) {
        float *row = table + r * size;
        int is_dead = totals && totals[r] <= DEAD_SCORE;
        sums[r] = is_dead ? 0 : row_log_sum_exp(read_row(row, size, peaks, groups_for(size, 0)), row + size);
        if (normalise && is_dead) memset(row, 0, size * sizeof *row);
        else if (normalise) for (Index i = 0; i < size; i++) row[i] -= sums[r];
    }
}

// Each row's log Σ exp, which `normalise` also subtracts from the row. A dead beam's row gives zeros.
void log_sum_exp(float *table, Index rows, Index size, const float *totals, float *sums, Index normalise,
                 int threads) {
    ON_THREADS(threads, sum_rows(table, rows, size, totals, sums, normalise));
}

// Correct the scores of table row `r` that exceed `floor`. Returns the change in Σ exp(score - peak).
static float refine_row(const Estimates *estimates, Index r, Row row, float floor) {
    Index input = estimates->x_of_row[r], tokens[512];
    uint8_t *marks = estimates->corrected + input * (row.size / 8 + 1);
    float change = 0;
    for (Index group = 0; group < row.groups;) {
        Index found = 0;
        for (; found + GROUP <= 512 && (group = next_above(row, group, floor)) < row.groups; group++)
            for (Index token = group; token < row.size; token += row.groups)
                if (row.scores[token] > floor && !(marks[token / 8] >> token % 8 & 1))
                    tokens[found++] = token, marks[token / 8] |= 1 << token % 8;
        if (!found) break;
        for (Index i = 0; i < found; i++) change -= expf(row.scores[tokens[i]] - row.peak);
        correct_logits(estimates->linear, estimates->x + input * estimates->linear->inputs, tokens, found, row.scores);
        for (Index i = 0; i < found; i++) {
            float score = row.scores[tokens[i]], *peak = row.peaks + tokens[i] % row.groups;
            change += expf(score - row.peak), *peak = MAX(score, *peak);
        }
    }
    return change;
}

static void refine_rows(const Estimates *estimates, float *table, Index rows) {
    Index size = estimates->linear->outputs, groups = groups_for(size, estimates->count);
    float peaks[groups];
    SHARED for (Index r = 0; r < rows; r++) {
        if (estimates->x_of_row[r] < 0) continue;
        Row row = read_row(table + r * size, size, peaks, groups);
        refine_row(estimates, r, row, groups > size ? -FLT_MAX : floor_of_top(row, estimates->count, -FLT_MAX));
    }
}

void refine(const Estimates *estimates, float *table, Index rows, int threads) {
    ON_THREADS(threads, refine_rows(estimates, table, rows));
}

// A sentence's best `count` candidates so far, in order.
typedef struct {
    float *totals;
    Index *beams, *tokens, count;
} Best;

INLINE void insert(Best best, float total, Index beam, Index token) {
    Index rank = best.count - 1;
    if (!(total > best.totals[rank])) return;
    for (; rank && best.totals[rank - 1] < total; rank--)
        best.totals[rank] = best.totals[rank - 1], best.beams[rank] = best.beams[rank - 1],
        best.tokens[rank] = best.tokens[rank - 1];
    best.totals[rank] = total, best.beams[rank] = beam, best.tokens[rank] = token;
}

static void choose_best(float *table, Index sentences, Index beams, Index size, const float *totals,
                        const Estimates *estimates, Index normalise, Index k, float *values, Index *found) {
    Index groups = groups_for(size, k), rows = sentences * beams;
    float peaks[groups];
    SHARED for (Index sentence = 0; sentence < sentences; sentence++) {
        Best best = {values + sentence * k, found + sentence * k, found + (sentences + sentence) * k, k};
        for (Index rank = 0; rank < k; rank++) best.totals[rank] = -INFINITY, best.beams[rank] = best.tokens[rank] = 0;
        for (Index beam = 0; beam < beams; beam++) {
            Index r = sentence * beams + beam, next = r + 1;
            if (totals[r] == -INFINITY) continue;
            while (next < rows && totals[next] <= DEAD_SCORE) next++;
            Row row = read_row(table + r * size, size, peaks, groups);
            int is_summed = normalise && totals[r] > DEAD_SCORE;
            float sum = is_summed ? row_log_sum_exp(row, table + (next < rows ? next : r) * size) : 0;
            // Only a token above this floor may enter the best.
            float floor = floor_of_top(row, k, MAX(best.totals[k - 1] - totals[r] + sum - MAX_ERROR, -FLT_MAX));
            if (estimates && estimates->x_of_row[r] >= 0 && row.peak > floor) {
                float lowest = MIN(floor - MAX_ERROR, sum + NEGLIGIBLE);
                float change = refine_row(estimates, r, row, floor_of_top(row, estimates->count, lowest));
                if (is_summed) sum += log1pf(change * expf(row.peak - sum));
                floor -= MAX_ERROR;
            }
            float offset = totals[r] - sum;
            for (Index group = 0; (group = next_above(row, group, floor)) < groups; group++) {
                if (!(peaks[group] + offset > best.totals[k - 1])) continue;
                for (Index token = group; token < size; token += groups)
                    if (row.scores[token] > floor) insert(best, row.scores[token] + offset, beam, token);
            }
        }
    }
}

// The k best of `totals + table` over each sentence's beams. `found` is (2, sentences, k): beams, tokens.
// With `estimates`, the scores that may be among those, or weigh in their softmax's sum, are corrected first.
void top_k(float *table, Index sentences, Index beams, Index size, const float *totals,
           const Estimates *estimates, Index normalise, Index k, float *values, Index *found, int threads) {
    ON_THREADS(threads, choose_best(table, sentences, beams, size, totals, estimates, normalise, k, values, found));
}
