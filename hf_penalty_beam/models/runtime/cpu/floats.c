// A matrix product that reads float32 or bfloat16 weights where the model keeps them.
//
// BLAS libraries repack the weights on each call, which for a search's few rows costs as
// much as the product. Here a tile is a few rows times a few outputs, as dot products in registers.
// A row's sums are added in the same order in any batch, so its result does not depend on the batch.
//
// A word is 32 bits: one float, or two bfloat16 where the processor can multiply those.
#include "kernels.h"

#if LANES == 16
#define ROWS 4     // A vector holds a few words from each of this many rows, which makes summing it cheap.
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

INLINE Floats broadcast_to_rows(const float *run) {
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
    int accumulate;
} Columns;

INLINE void tile(const Columns *c, const Floats *x, float **results, Index rows, int height, int pairs) {
    Floats sums[HEIGHT][WIDTH];
    UNROLL for (int v = 0; v < height; v++) UNROLL for (int o = 0; o < WIDTH; o++) sums[v][o] = (Floats){0};
    Index line = 0;
    do {
        UNROLL for (int part = 0; part < 16 / RUN; part++, x += height) {
            UNROLL for (int o = 0; o < WIDTH; o++) {
                if (o % (16 / RUN) == part) __builtin_prefetch(c->weights[o] + line + c->ahead, 0, 2);
                Floats weight = broadcast_to_rows(c->weights[o] + line + RUN * part);
                IN_REGISTER(weight);
                UNROLL for (int v = 0; v < height; v++) {
                    if (pairs) sums[v][o] = PAIR_PRODUCTS(sums[v][o], x[v], weight);
                    else sums[v][o] += x[v] * weight;
                }
            }
        }
    } while ((line += 16) < c->span);

    float tile_sums[HEIGHT][WIDTH / 4][ROWS][4] __attribute__((aligned(64)));
    UNROLL for (int v = 0; v < height; v++)
        UNROLL for (int o = 0; o < WIDTH / 4; o++) {
            if (RUN == 4) AT(tile_sums[v][o]) = sums_of_fours(sums[v] + 4 * o);
            else *(Four *)tile_sums[v][o] = sums_of_four_vectors(sums[v] + 4 * o);
        }
    const float *bias = c->bias;
    Index output = c->output, count = c->count, accumulate = c->accumulate;
    _Pragma("GCC unroll 12") for (int r = 0; r < height * ROWS; r++) {
        if (r == rows) break;
        float *result = results[r] + output;
        if (count == WIDTH) {
            UNROLL for (int o = 0; o < WIDTH; o += 4) {
                Four sum = *(Four *)tile_sums[r / ROWS][o / 4][r % ROWS];
                if (bias) sum += *(Four *)(bias + o);
                if (accumulate) sum += *(Four *)(result + o);
                *(Four *)(result + o) = sum;
            }
        } else {
            for (int o = 0; o < count; o++)
                result[o] = tile_sums[r / ROWS][o / 4][r % ROWS][o % 4] + (bias ? bias[o] : 0)
                            + (accumulate ? result[o] : 0);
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

// Pack `span` words of each row in the order in which the tiles read them.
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

INLINE void product(const Linear *linear, const float *x, Index rows, Destination out, int pairs) {
    Index inputs = linear->inputs, words = inputs >> pairs, spans = (words + SPAN - 1) / SPAN;
    Index longest = (words / 16 + spans - 1) / spans * 16;
    Index max_rows = BLOCK / longest / (HEIGHT * ROWS) * HEIGHT * ROWS, blocks = (rows + max_rows - 1) / max_rows;
    Floats packed[BLOCK / LANES] __attribute__((aligned(64)));
    float upcast[WIDTH][SPAN] __attribute__((aligned(64))), *results[max_rows];
    for (Index top = 0, count; top < rows; top += count, blocks--) {
        count = MIN(rows - top, ((rows - top - 1) / blocks / ROWS + 1) * ROWS);
        for (Index r = 0; r < count; r++) results[r] = row_of(out, top + r);
        for (Index from = 0; from < words; from += longest) {
            Columns c = {.span = MIN(longest, words - from), .accumulate = from || out.accumulate};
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
                        AT(upcast[o] + i) = weights_at(linear, first + i, WIDTH * words);
                    c.weights[o] = upcast[o];
                }
                tiles(&c, packed, results, count, pairs);
            }
        }
    }
}

void multiply_floats(const Linear *linear, const float *x, Index rows, Destination out) {
    if (PAIRS && linear->is_bfloat16) product(linear, x, rows, out, PAIRS);
    else product(linear, x, rows, out, 0);
}
