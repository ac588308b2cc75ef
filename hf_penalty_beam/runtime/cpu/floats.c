// A matrix product in float32 that reads the weights where the model keeps them.
//
// Libraries copy the weights into another order in each call, which at a search's few rows costs as
// much as the product. Here a tile is a few rows times four outputs, as dot products in registers.
#include "kernels.h"

#if LANES == 16 || defined(__aarch64__)
#define HEIGHT 6  // As many rows as the registers hold.
#else
#define HEIGHT 3
#endif
#define SPAN 512     // Inputs at a time: four outputs' weights stay in the first-level cache,
#define BLOCK 49152  // and this many floats of `x` in the second.

INLINE int height_for(Index rows) { return rows >= HEIGHT && rows != HEIGHT + 1 ? HEIGHT : MIN(rows, 2); }

INLINE void tile(const Linear *linear, const Floats *x, Target out, int height, Index row,
                 Index output, Index from, const float *ahead) {
    Index inputs = linear->inputs, span = MIN(SPAN, inputs - from);
    Index count = MIN(4, linear->outputs - output);
    const float *weights[4];
    for (int o = 0; o < 4; o++) weights[o] = linear->weight + (output + MIN(o, count - 1)) * inputs + from;

    Floats sums[HEIGHT][4];
    UNROLL for (int r = 0; r < height; r++) UNROLL for (int o = 0; o < 4; o++) sums[r][o] = (Floats){0};
    Index i = 0;
    do {
        __builtin_prefetch(ahead + 2 * i, 0, 2);
        UNROLL for (int o = 0; o < 4; o++) {
            Floats weight = AT(weights[o] + i);
            IN_REGISTER(weight);
            UNROLL for (int r = 0; r < height; r++) sums[r][o] += x[r] * weight;
        }
        x += height;
    } while ((i += LANES) < span);

    const float *bias = from || !linear->bias ? 0 : linear->bias + output;
    UNROLL for (int r = 0; r < height; r++) {
        float *result = row_of(out, row + r) + output;
        Four sum = totals(sums[r]);
        if (count == 4) {
            if (bias) sum += *(Four *)bias;
            if (from || out.adds) sum += *(Four *)result;
            *(Four *)result = sum;
        } else {
            for (int o = 0; o < count; o++)
                result[o] = sum[o] + (bias ? bias[o] : 0) + (from || out.adds ? result[o] : 0);
        }
    }
}

void multiply_floats(const Linear *linear, const float *x, Index rows, Target out) {
    Index inputs = linear->inputs, block = BLOCK / inputs / HEIGHT * HEIGHT;
    Floats packed[BLOCK / LANES] __attribute__((aligned(64)));
    for (Index top = 0; top < rows; top += block) {
        Index bottom = MIN(rows, top + block), height;
        Floats *next = packed;  // In the order in which the tiles read it.
        for (Index from = 0; from < inputs; from += SPAN)
            for (Index row = top; row < bottom; row += height) {
                height = height_for(bottom - row);
                for (Index i = from; i < MIN(inputs, from + SPAN); i += LANES)
                    for (Index r = row; r < row + height; r++) *next++ = AT(x + r * inputs + i);
            }

        SHARED for (Index output = 0; output < linear->outputs; output += 4) {
            const Floats *values = packed;
            for (Index from = 0; from < inputs; from += SPAN) {
                Index span = MIN(SPAN, inputs - from);
                for (Index row = top; row < bottom; row += height, values += height * span / LANES) {
                    // Each of the first two tiles fetches half of the weights for the turn after next.
                    const float *ahead = linear->weight + (output + 8) * inputs + 4 * from + (row > top) * 2 * span;
                    height = height_for(bottom - row);
                    if (height == HEIGHT) tile(linear, values, out, HEIGHT, row, output, from, ahead);
                    else if (height == 2) tile(linear, values, out, 2, row, output, from, ahead);
                    else tile(linear, values, out, 1, row, output, from, ahead);
                }
            }
        }
    }
}
