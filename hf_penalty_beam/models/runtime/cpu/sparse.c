// A matrix product for inputs that are mostly zero, as they are after a trained ReLU.
//
// The weights of 16 outputs are transposed so that each input has one cache line. A row then reads only
// the lines of its inputs that are not zero.
#include "kernels.h"

#define PANEL 16
#define MAX_INPUTS 8192  // Their cache lines must fit on the stack.
#define MIN_ROWS 12  // With fewer, transposing the weights takes longer than a dense product.

// A nonzero input. A row's list begins with an entry whose `input` is the count, or -1 if they did not fit.
typedef struct { int32_t input; float value; } Entry;

static void list_entries(const float *x, Index inputs, Entry *list) {
    Index count = 0, input = 0;
    while (input < inputs && count + 16 < inputs / 2)
        for (Index end = input + 16; input < end; input++)
            list[1 + count] = (Entry){input, x[input]}, count += x[input] != 0;
    list->input = input == inputs ? count : -1;
}

static void transpose(const float *weight, Index inputs, float (*lines)[PANEL]) {
    for (Index from = 0; from < inputs; from += 16)
        for (int output = 0; output < PANEL; output += 4)
            for (Index i = from; i < from + 16; i += 4) {
                Four v[4];
                UNROLL for (int o = 0; o < 4; o++) {
                    v[o] = *(Four *)(weight + (output + o) * inputs + i);
                    if (i == from) __builtin_prefetch(weight + (output + o) * inputs + i + 64, 0, 2);
                }
                Four a = SHUFFLE(FourInts, v[0], v[1], 0, 4, 1, 5);
                Four b = SHUFFLE(FourInts, v[2], v[3], 0, 4, 1, 5);
                Four c = SHUFFLE(FourInts, v[0], v[1], 2, 6, 3, 7);
                Four d = SHUFFLE(FourInts, v[2], v[3], 2, 6, 3, 7);
                *(Four *)&lines[i][output] = SHUFFLE(FourInts, a, b, 0, 1, 4, 5);
                *(Four *)&lines[i + 1][output] = SHUFFLE(FourInts, a, b, 2, 3, 6, 7);
                *(Four *)&lines[i + 2][output] = SHUFFLE(FourInts, c, d, 0, 1, 4, 5);
                *(Four *)&lines[i + 3][output] = SHUFFLE(FourInts, c, d, 2, 3, 6, 7);
            }
}

// Add the product to `out`, whose width is a multiple of 16, or return 0 if a dense product is faster.
// `scratch` is as large as `x`.
int add_sparse_product(const Linear *linear, const float *x, Index rows, Destination out, float *scratch) {
    Index inputs = linear->inputs;
    if (linear->int8_weight || linear->is_bfloat16 || rows < MIN_ROWS || inputs > MAX_INPUTS) return 0;
    SHARED for (Index row = 0; row < rows; row++)
        list_entries(x + row * inputs, inputs, (Entry *)(scratch + row * inputs));
    for (Index row = 0; row < rows; row++)
        if (((Entry *)(scratch + row * inputs))->input < 0) return 0;

    float lines[inputs][PANEL] __attribute__((aligned(64)));
    SHARED for (Index output = 0; output < linear->outputs; output += PANEL) {
        transpose((const float *)linear->weight + output * inputs, inputs, lines);
        for (Index row = 0; row < rows; row++) {
            const Entry *entry = (Entry *)(scratch + row * inputs) + 1, *end = entry + entry[-1].input;
            Floats sums[4][PANEL / LANES] = {0};  // Four, so that no addition waits for the last.
            for (; entry + 4 <= end; entry += 4)
                UNROLL for (int e = 0; e < 4; e++) UNROLL for (int v = 0; v < PANEL / LANES; v++)
                    sums[e][v] += entry[e].value * AT(lines[entry[e].input] + v * LANES);
            for (; entry < end; entry++)
                UNROLL for (int v = 0; v < PANEL / LANES; v++)
                    sums[0][v] += entry->value * AT(lines[entry->input] + v * LANES);
            UNROLL for (int v = 0; v < PANEL / LANES; v++) {
                if (linear->bias) sums[0][v] += AT(linear->bias + output + v * LANES);
                AT(row_of(out, row) + output + v * LANES) += sums[0][v] + sums[1][v] + sums[2][v] + sums[3][v];
            }
        }
    }
    return 1;
}
