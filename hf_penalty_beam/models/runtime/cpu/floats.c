// A matrix product that reads float32 or bfloat16 weights where the model keeps them.
//
// Libraries copy the weights into another order in each call, which at a search's few rows costs as
// much as the product. Here a tile is a few rows times a few outputs, as dot products in registers.
// A row's sums are in the same order in any batch.
//
// A word is a float, or two bfloat16 where the processor multiplies those.
#include "kernels.h"

#if LANES == 16
#define ROWS 4     // A vector holds a few words of each of this many rows, which makes its totals cheap.
#define WIDTH 8    // Outputs in a tile.
#define SPAN 2048  // The most words of a row at a time.
#else
#define ROWS 1
#define WIDTH 4
#define SPAN 768
#endif
#define HEIGHT 3             // Vectors in a tile.
#define RUN (LANES / ROWS)   // Words of each row in a vector.
#define BLOCK 73728          // Words of `x` at a time, so that they stay in the second-level cache.

typedef float Run VECTOR(4 * RUN);

#if defined(__AVX512BF16__)
#define PAIRS 1
#define PAIR_PRODUCTS(sum, a, b) (Floats) _mm512_dpbf16_ps(sum, (__m512bh)(a), (__m512bh)(b))
#define TO_PAIRS(x) (Run) _mm256_cvtneps_pbh(_mm256_loadu_ps(x))
#else
#define PAIRS 0
#define PAIR_PRODUCTS(sum, a, b) sum
#define TO_PAIRS(x) (Run){0}
#endif

INLINE Floats for_each_row(const float *run) {
#if defined(__AVX512BW__) && LANES == 16
    return _mm512_broadcast_f32x4(_mm_loadu_ps(run));
#else
    union { Floats whole; Run parts[ROWS]; } joined;
    UNROLL for (int r = 0; r < ROWS; r++) joined.parts[r] = *(const Run *)run;
    return joined.whole;
#endif
}

typedef struct {
    const float *weights[WIDTH], *bias;
    Index output, count, span, ahead;  // The next tile's weights are `ahead` words on.
    int adds;
} Columns;

INLINE void tile(const Columns *c, const Floats *x, float **results, Index rows, int height, int pairs) {
    Floats sums[HEIGHT][WIDTH];
    UNROLL for (int v = 0; v < height; v++) UNROLL for (int o = 0; o < WIDTH; o++) sums[v][o] = (Floats){0};
    Index line = 0;
    do {
        UNROLL for (int part = 0; part < 16 / RUN; part++, x += height) {
            UNROLL for (int o = 0; o < WIDTH; o++) {
                if (o % (16 / RUN) == part) __builtin_prefetch(c->weights[o] + line + c->ahead, 0, 2);
                Floats weight = for_each_row(c->weights[o] + line + RUN * part);
                IN_REGISTER(weight);
                UNROLL for (int v = 0; v < height; v++) {
                    if (pairs) sums[v][o] = PAIR_PRODUCTS(sums[v][o], x[v], weight);
                    else sums[v][o] += x[v] * weight;
                }
            }
        }
    } while ((line += 16) < c->span);

    float done[HEIGHT][WIDTH / 4][ROWS][4] __attribute__((aligned(64)));
    UNROLL for (int v = 0; v < height; v++)
        UNROLL for (int o = 0; o < WIDTH / 4; o++) {
            if (RUN == 4) AT(done[v][o]) = totals_of_fours(sums[v] + 4 * o);
            else *(Four *)done[v][o] = totals(sums[v] + 4 * o);
        }
    const float *bias = c->bias;
    Index output = c->output, count = c->count, adds = c->adds;
    _Pragma("GCC unroll 12") for (int r = 0; r < height * ROWS; r++) {
        if (r == rows) break;
        float *result = results[r] + output;
        if (count == WIDTH) {
            UNROLL for (int o = 0; o < WIDTH; o += 4) {
                Four sum = *(Four *)done[r / ROWS][o / 4][r % ROWS];
                if (bias) sum += *(Four *)(bias + o);
                if (adds) sum += *(Four *)(result + o);
                *(Four *)(result + o) = sum;
            }
        } else {
            for (int o = 0; o < count; o++)
                result[o] = done[r / ROWS][o / 4][r % ROWS][o % 4] + (bias ? bias[o] : 0) + (adds ? result[o] : 0);
        }
    }
}

// Two tiles of two vectors are quicker than one of three and one of one.
INLINE int height_for(Index rows) {
    Index vectors = (rows + ROWS - 1) / ROWS;
    return vectors == HEIGHT + 1 ? 2 : MIN(vectors, HEIGHT);
}

INLINE void tiles(const Columns *c, const Floats *x, float **results, Index rows, int pairs) {
    for (int height; rows > 0; rows -= height * ROWS, results += height * ROWS, x += height * c->span / RUN) {
        height = height_for(rows);
        if (height == 3) tile(c, x, results, rows, 3, pairs);
        else if (height == 2) tile(c, x, results, rows, 2, pairs);
        else tile(c, x, results, rows, 1, pairs);
    }
}

// Lay `span` words of each row out in the order in which the tiles read them.
INLINE void pack(const float *x, Index inputs, Index rows, Index span, Run *packed, int pairs) {
    for (Index top = 0, size; top < rows; top += size, packed += size * span / RUN) {
        size = height_for(rows - top) * ROWS;
        for (Index r = 0; r < size; r++) {
            const float *row = x + MIN(top + r, rows - 1) * inputs;
            for (Index i = 0; i < span / RUN; i++)
                packed[i * size + r] = pairs ? TO_PAIRS(row + 2 * RUN * i) : *(Run *)(row + RUN * i);
        }
    }
}

INLINE void product(const Linear *linear, const float *x, Index rows, Target out, int pairs) {
    Index inputs = linear->inputs, words = inputs >> pairs, spans = (words + SPAN - 1) / SPAN;
    Index longest = (words / 16 + spans - 1) / spans * 16;
    Index most = BLOCK / longest / (HEIGHT * ROWS) * HEIGHT * ROWS, blocks = (rows + most - 1) / most;
    Floats packed[BLOCK / LANES] __attribute__((aligned(64)));
    float widened[WIDTH][SPAN] __attribute__((aligned(64))), *results[most];
    for (Index top = 0, count; top < rows; top += count, blocks--) {
        count = MIN(rows - top, ((rows - top - 1) / blocks / ROWS + 1) * ROWS);
        for (Index r = 0; r < count; r++) results[r] = row_of(out, top + r);
        for (Index from = 0; from < words; from += longest) {
            Columns c = {.span = MIN(longest, words - from), .adds = from || out.adds};
            pack(x + top * inputs + (from << pairs), inputs, count, c.span, (Run *)packed, pairs);
            SHARED for (Index output = 0; output < linear->outputs; output += WIDTH) {
                c.output = output, c.count = MIN(WIDTH, linear->outputs - output);
                c.bias = from || !linear->bias ? 0 : linear->bias + output;
                for (int o = 0; o < WIDTH; o++) {
                    Index first = (output + MIN(o, c.count - 1)) * words + from;
                    if (pairs || !linear->is_bfloat16) {
                        c.weights[o] = (const float *)linear->weight + first, c.ahead = WIDTH * words;
                        continue;
                    }
                    for (Index i = 0; i < c.span; i += LANES)
                        AT(widened[o] + i) = weights_at(linear, first + i, WIDTH * words);
                    c.weights[o] = widened[o];
                }
                tiles(&c, packed, results, count, pairs);
            }
        }
    }
}

void multiply_floats(const Linear *linear, const float *x, Index rows, Target out) {
    if (PAIRS && linear->is_bfloat16) product(linear, x, rows, out, PAIRS);
    else product(linear, x, rows, out, 0);
}
