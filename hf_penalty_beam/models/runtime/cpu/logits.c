// Passes over a table of scores, with `size` tokens in a row.
#include <float.h>

#include "kernels.h"

#define GROUP 32
#define DEAD_SCORE -1e8f  // As in `top_k.py`.

// The first token from `token` on for which `score + offset > floor`, or else `size`.
INLINE Index next_above(const float *row, Index token, Index size, float offset, float floor) {
    for (; token + 4 * LANES <= size; token += 4 * LANES) {
        const Floats *v = (const Floats *)(row + token);
        Floats high = broadcast(-INFINITY);
        UNROLL for (int part = 0; part < 4; part++) high = maximum(v[part], high);
        if (lanes_above(high + offset, floor)) break;
    }
    for (unsigned lanes; token + LANES <= size; token += LANES)
        if ((lanes = lanes_above(AT(row + token) + offset, floor))) return token + __builtin_ctz(lanes);
    while (token < size && !(row[token] + offset > floor)) token++;
    return token;
}

// The table is larger than the cache, so the `next` row is fetched while the exponentials are computed.
static float row_log_sum_exp(const float *row, Index size, const float *next) {
    Index whole = size / (4 * LANES) * (4 * LANES);
    Floats high[4], sum = {0};
    for (int part = 0; part < 4; part++) high[part] = broadcast(-FLT_MAX);
    for (Index i = 0; i < whole; i += 4 * LANES)
        UNROLL for (int part = 0; part < 4; part++) high[part] = maximum(AT(row + i + part * LANES), high[part]);
    float peak = max_of_lanes(maximum(maximum(high[0], high[1]), maximum(high[2], high[3]))), rest = 0;
    for (Index i = whole; i < size; i++) peak = MAX(row[i], peak);
    if (peak == -FLT_MAX) return NAN;  // Every score is -inf or NaN.
    for (Index i = 0; i < whole; i += 4 * LANES) {
        const Floats *v = (const Floats *)(row + i);
        UNROLL for (int line = 0; line < 4 * LANES; line += 16) __builtin_prefetch(next + i + line, 0, 2);
        sum += (exponential(v[0] - peak) + exponential(v[1] - peak))
               + (exponential(v[2] - peak) + exponential(v[3] - peak));
    }
    for (Index i = whole; i < size; i++) rest += expf(row[i] - peak);
    return peak + logf(sum_of_lanes(sum) + rest);
}

static void sum_rows(float *table, Index rows, Index size, const float *totals, float *sums, Index normalise) {
    SHARED for (Index r = 0; r < rows; r++) {
        float *row = table + r * size;
        int is_dead = totals && totals[r] <= DEAD_SCORE;
        float sum = sums[r] = is_dead ? 0 : row_log_sum_exp(row, size, row + size);
        if (normalise && is_dead) memset(row, 0, size * sizeof *row);
        else if (normalise) for (Index i = 0; i < size; i++) row[i] -= sum;
    }
}

// Each row's log Σ exp, which `normalise` also subtracts from the row. A dead beam's row gives zeros.
void log_sum_exp(float *table, Index rows, Index size, const float *totals, float *sums, Index normalise,
                 int threads) {
    ON_THREADS(threads, sum_rows(table, rows, size, totals, sums, normalise));
}

// A score that at least `count` tokens exceed, and few more: found by bisection on the maxima of groups.
static float top_threshold(const float *row, Index size, Index count) {
    Index groups = (MAX(size / GROUP, 4 * count) / LANES + 1) * LANES;
    if (groups > size) return -FLT_MAX;
    float peaks[groups], low = FLT_MAX, high = -FLT_MAX;
    for (Index group = 0; group < groups; group++) peaks[group] = -INFINITY;
    for (Index start = 0; start < size; start += groups)  // Groups are strided, since likely tokens are often neighbours.
        for (Index group = 0; group < groups && start + group + LANES <= size; group += LANES)
            AT(peaks + group) = maximum(AT(row + start + group), AT(peaks + group));
    _Pragma("omp simd reduction(max:high) reduction(min:low)")
    for (Index group = 0; group < groups; group++)
        high = MAX(peaks[group], high), low = MIN(peaks[group] > -FLT_MAX ? peaks[group] : FLT_MAX, low);

    float floor = -FLT_MAX;
    for (int halving = 0; halving < 48; halving++) {
        float middle = low / 2 + high / 2;
        int above = 0;
        for (Index group = 0; group < groups; group++) above += peaks[group] > middle;
        if (above < count) high = middle;
        else floor = low = middle;
        if (above >= count && above <= count + 2) break;
    }
    return floor;
}

// How to correct a table of logits that were estimated in int8.
typedef struct {
    const Linear *linear;
    const float *x;         // The output layer's inputs.
    const Index *x_of_row;  // For each row of the table, its row of `x`, or -1 if it was not computed.
    uint8_t *corrected;     // A bit for each logit that has been corrected: (rows of `x`, size / 8 + 1).
    Index count;            // How many of a row's highest scores are corrected, at least.
} Estimates;

static void refine_row(const Estimates *estimates, float *table, Index r) {
    const Linear *linear = estimates->linear;
    Index size = linear->outputs, input = estimates->x_of_row[r], tokens[512];
    if (input < 0) return;
    float *row = table + r * size, floor = top_threshold(row, size, estimates->count);
    uint8_t *marks = estimates->corrected + input * (size / 8 + 1);
    for (Index token = 0; token < size;) {
        Index found = 0;
        for (; found < 512 && (token = next_above(row, token, size, 0, floor)) < size; token++) {
            if (!(marks[token / 8] >> token % 8 & 1)) tokens[found++] = token;
            marks[token / 8] |= 1 << token % 8;
        }
        correct_logits(linear, estimates->x + input * linear->inputs, tokens, found, row);
    }
}

static void refine_rows(const Estimates *estimates, float *table, Index rows) {
    SHARED for (Index r = 0; r < rows; r++) refine_row(estimates, table, r);
}

void refine(const Estimates *estimates, float *table, Index rows, int threads) {
    ON_THREADS(threads, refine_rows(estimates, table, rows));
}

static void choose_best(float *table, Index sentences, Index beams, Index size, const float *totals,
                        const Estimates *estimates, Index normalise, Index k, float *values, Index *found) {
    SHARED for (Index sentence = 0; sentence < sentences; sentence++) {
        float *best = values + sentence * k;
        Index *parents = found + sentence * k, *tokens = parents + sentences * k;
        for (Index rank = 0; rank < k; rank++) best[rank] = -INFINITY, parents[rank] = tokens[rank] = 0;
        for (Index beam = 0; beam < beams; beam++) {
            Index r = sentence * beams + beam, next = r + 1;
            float *row = table + r * size, offset = totals[r];
            if (offset == -INFINITY) continue;
            if (estimates) refine_row(estimates, table, r);
            while (next < sentences * beams && totals[next] <= DEAD_SCORE) next++;
            if (normalise && offset > DEAD_SCORE)
                offset -= row_log_sum_exp(row, size, next < sentences * beams ? table + next * size : row);
            for (Index token = 0; (token = next_above(row, token, size, offset, best[k - 1])) < size; token++) {
                Index rank = k - 1;
                for (; rank && best[rank - 1] < row[token] + offset; rank--)
                    best[rank] = best[rank - 1], parents[rank] = parents[rank - 1], tokens[rank] = tokens[rank - 1];
                best[rank] = row[token] + offset, parents[rank] = beam, tokens[rank] = token;
            }
        }
    }
}

// The k best of `totals + table` over each sentence's beams. `found` is (2, sentences, k): beams, tokens.
// With `estimates`, each row is refined first, which saves fetching it from memory twice.
void top_k(float *table, Index sentences, Index beams, Index size, const float *totals,
           const Estimates *estimates, Index normalise, Index k, float *values, Index *found, int threads) {
    ON_THREADS(threads, choose_best(table, sentences, beams, size, totals, estimates, normalise, k, values, found));
}
