// A matrix product in 8-bit integers. A level is one such quantised value.
//
// Each output and each row of `x` has its own scale, so a row does not depend on the others. A 32-bit word
// holds four levels: word `i` has inputs `i`, `i + inputs / 4`, and so on. Weights are stored in
// panels of PANEL outputs, word by word, and `x` in tiles of HEIGHT rows, run by run.
#include "kernels.h"

#define PANEL (2 * LANES)
#if defined(__AVX512VNNI__)
#define HEIGHT 8
#else
#define HEIGHT 4
#endif
#define RUN 4        // Words whose products are summed in 16 bits, which is twice as fast as in 32.
#define BLOCK 65536  // Words of `x` at a time. A row may have an eighth of this.
#define AHEAD 8192   // The weights are prefetched a panel ahead, or at least this many bytes.
#define MAX_ROWS 256
#define TINY 1e-12f

typedef struct { float least, step; } Range;  // For one row: x · spread ≈ least + level · step.

INLINE void pack(const float *levels, Index words, int32_t *packed) {
    for (Index i = 0; i < words; i++) {
        uint32_t word = 0;
        for (int byte = 0; byte < 4; byte++)
            word |= (uint32_t)((int32_t)levels[byte * words + i] & 255) << 8 * byte;
        packed[i] = word;
    }
}

static Range quantise_input(const Linear *linear, const float *x, float *levels) {
    Floats high = broadcast(-INFINITY), low = high, nan_if_invalid = {0};
    for (Index i = 0; i < linear->inputs; i += LANES) {
        Floats value = AT(levels + i) = AT(x + i) * AT(linear->spread + i);
        high = maximum(value, high), low = maximum(-value, low), nan_if_invalid += value * 0;
    }
    float least = -max_of_lanes(low), step = MAX(max_of_lanes(high) - least, TINY) / 255;
    for (Index i = 0; i < linear->inputs; i += LANES)
        AT(levels + i) = ROUND((AT(levels + i) - least) * (1 / step));
    return (Range){least + sum_of_lanes(nan_if_invalid), step};  // NaN stays NaN.
}

#if defined(__AVX512VNNI__)
// With VNNI, sums are in 32 bits at full speed, so the whole int8 range can be used.
static float scale_of(const float *values, Index words) {
    Floats largest = broadcast(TINY);
    for (Index i = 0; i < 4 * words; i += LANES) largest = maximum(maximum(AT(values + i), -AT(values + i)), largest);
    return max_of_lanes(largest) / 127;
}

INLINE void add_run(Ints (*sums)[2], const int32_t *x, const Ints *weights, int height) {
    UNROLL for (int word = 0; word < RUN; word++)
        UNROLL for (int r = 0; r < height; r++) UNROLL for (int half = 0; half < 2; half++) {
            __m512i inputs = _mm512_set1_epi32(x[r * RUN + word]), sum = (__m512i)sums[r][half];
            // GCC copies the sum to and fro around its own form of this instruction.
            __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights[2 * word + half]));
            sums[r][half] = (Ints)sum;
        }
}
#else
// The scale at which neither the positive nor the negative levels of a 16-bit sum add up to over
// 128, even if each is rounded up. Times inputs of up to 255, they then cannot overflow.
static float scale_of(const float *values, Index words) {
    float largest = TINY, signs[2 * words], sizes[2 * words];
    for (int half = 0; half < 2; half++)
        for (Index i = 0; i < words; i++) {
            float a = values[2 * half * words + i], b = values[(2 * half + 1) * words + i];
            signs[half * words + i] = a + b, sizes[half * words + i] = fabsf(a) + fabsf(b);
        }
    _Pragma("omp simd reduction(max:largest)")
    for (Index i = 0; i < 2 * words; i += RUN) {
        float sign = 0, size = 0;
        UNROLL for (int word = 0; word < RUN; word++) sign += signs[i + word], size += sizes[i + word];
        largest = MAX((size + fabsf(sign)) / 2, largest);
    }
    return largest / (128 - RUN);
}

INLINE void add_run(Ints (*sums)[2], const int32_t *x, const Ints *weights, int height) {
    Shorts parts[HEIGHT][2];
    UNROLL for (int word = 0; word < RUN; word++)
        UNROLL for (int r = 0; r < height; r++) UNROLL for (int half = 0; half < 2; half++) {
            Shorts product = byte_products(x[r * RUN + word] + (Ints){0}, weights[2 * word + half]);
            if (word) product += parts[r][half];
            IN_REGISTER(product);
            parts[r][half] = product;
        }
    UNROLL for (int r = 0; r < height; r++) UNROLL for (int half = 0; half < 2; half++)
        sums[r][half] += sum_of_halves(parts[r][half]);
}
#endif

static void quantise_weights(Linear *linear) {
    Index inputs = linear->inputs, words = inputs / 4;
    float values[inputs], inverse_spread[inputs];
    int32_t packed[words];
    for (Index i = 0; i < inputs; i++) inverse_spread[i] = 1 / linear->spread[i];
    SHARED for (Index output = 0; output < linear->outputs; output++) {
        for (Index i = 0; i < inputs; i += LANES) {
            Floats weight = weights_at(linear, output * inputs + i, 2 * inputs);
            AT(values + i) = (weight - AT(linear->centre + i)) * AT(inverse_spread + i);
        }
        float scale = scale_of(values, words);
        Floats sum = {0};
        for (Index i = 0; i < inputs; i += LANES)
            sum += AT(values + i) = ROUND(AT(values + i) * (1 / scale));
        linear->scales[output] = scale, linear->sums[output] = sum_of_lanes(sum) * scale;
        pack(values, words, packed);
        int32_t *column = linear->int8_weight + output / PANEL * PANEL * words + output % PANEL;
        for (Index i = 0; i < words; i++) column[i * PANEL] = packed[i];
    }
}

void quantise(Linear *linear, int threads) { ON_THREADS(threads, quantise_weights(linear)); }

// What the tiles of one panel share.
typedef struct {
    const Ints *weights;
    Floats scales[2], sums[2], bias[2];
    Index words, output, count, tiles, ahead, accumulate;
} Panel;

// Multiply tile `number`, of which `height` rows are computed and the first `rows` are kept.
INLINE void tile(const Panel *panel, const int32_t *x, const Range *ranges, float **results, Index number,
                 Index rows, int height) {
    // A table of logits is larger than the cache, so prefetch where the next panel will be written.
    UNROLL for (int r = 0; r < height; r++) UNROLL for (int line = 0; line < PANEL; line += 16)
        __builtin_prefetch(results[r] + panel->output + 2 * PANEL + line, 1, 2);
    Ints sums[HEIGHT][2];
    UNROLL for (int r = 0; r < height; r++) sums[r][0] = sums[r][1] = (Ints){0};
    const Ints *weights = panel->weights, *end = weights + 2 * panel->words;
    Index tiles = panel->tiles, ahead = panel->ahead;
    do {
        // The tiles share the prefetching, so that memory is read at an even rate.
        for (Index line = number; line < RUN * LANES / 8; line += tiles)
            __builtin_prefetch((const char *)weights + ahead + 64 * line, 0, 2);
        add_run(sums, x, weights, height);
        x += HEIGHT * RUN;
    } while ((weights += 2 * RUN) < end);

    Index output = panel->output, count = panel->count, accumulate = panel->accumulate;
    UNROLL for (int r = 0; r < height; r++) {
        if (r == rows) break;
        Floats values[2];
        UNROLL for (int half = 0; half < 2; half++) {
            Floats sum = __builtin_convertvector(sums[r][half], Floats) * panel->scales[half];
            values[half] = sum * ranges[r].step + (ranges[r].least * panel->sums[half] + panel->bias[half]);
        }
        float *result = results[r] + output;
        if (count == PANEL) {
            if (accumulate) values[0] += AT(result), values[1] += AT(result + LANES);
            AT(result) = values[0], AT(result + LANES) = values[1];
        } else {
            float spilled[PANEL];
            AT(spilled) = values[0], AT(spilled + LANES) = values[1];
            for (Index o = 0; o < count; o++) result[o] = spilled[o] + (accumulate ? result[o] : 0);
        }
    }
}

// The centre is left out: it is either zero, or adds the same constant to all of a row's logits.
void multiply_int8(const Linear *linear, const float *x, Index rows, Destination out) {
    Index words = linear->inputs / 4, block = MIN(MAX_ROWS, BLOCK / words / HEIGHT * HEIGHT);
    int32_t packed[BLOCK] __attribute__((aligned(64))), row_words[words];
    Range ranges[MAX_ROWS];
    float levels[linear->inputs], *results[MAX_ROWS];
    for (Index top = 0; top < rows; top += block) {
        Index count = MIN(block, rows - top), tiles = (count + HEIGHT - 1) / HEIGHT;
        for (Index r = 0; r < tiles * HEIGHT; r++) results[r] = row_of(out, top + MIN(r, count - 1));
        for (Index r = 0; r < count; r++) {
            ranges[r] = quantise_input(linear, x + (top + r) * linear->inputs, levels);
            pack(levels, words, row_words);
            int32_t *runs = packed + r / HEIGHT * HEIGHT * words + r % HEIGHT * RUN;
            for (Index i = 0; i < words; i += RUN) memcpy(runs + i * HEIGHT, row_words + i, sizeof *runs * RUN);
        }
        Panel panel = {.words = words, .tiles = tiles, .accumulate = out.accumulate};
        panel.ahead = MAX(AHEAD, 4 * PANEL * words);
        SHARED for (Index output = 0; output < linear->outputs; output += PANEL) {
            panel.weights = (const Ints *)(linear->int8_weight + output * words);
            panel.output = output, panel.count = MIN(PANEL, linear->outputs - output);
            memcpy(panel.scales, linear->scales + output, sizeof panel.scales);
            memcpy(panel.sums, linear->sums + output, sizeof panel.sums);
            if (linear->bias && panel.count == PANEL) memcpy(panel.bias, linear->bias + output, sizeof panel.bias);
            else if (linear->bias) memcpy(panel.bias, linear->bias + output, panel.count * sizeof(float));
            for (Index number = 0, r = 0; r < count; number++, r += HEIGHT) {
                // A short tile also computes the stale words after its last row, and drops the result.
                const int32_t *runs = packed + r * words;
                if (count - r > HEIGHT / 2) tile(&panel, runs, ranges + r, results + r, number, count - r, HEIGHT);
                else tile(&panel, runs, ranges + r, results + r, number, count - r, HEIGHT / 2);
            }
        }
    }
}

// Add the quantisation error back to some `outputs` of a `row`. The levels are recomputed from the
// float weight, which has to be read anyway.
void correct_logits(const Linear *linear, const float *x, const Index *outputs, Index count, float *row) {
    Index inputs = linear->inputs;
    float rounded[inputs], inverse_spread[inputs];
    Range range = quantise_input(linear, x, rounded);
    for (Index i = 0; i < inputs; i++)
        rounded[i] = range.least + rounded[i] * range.step, inverse_spread[i] = 1 / linear->spread[i];
    for (Index o = 0; o < count; o++) {
        Index ahead = (outputs[MIN(o + 2, count - 1)] - outputs[o]) * inputs;
        float scale = linear->scales[outputs[o]];
        Floats exact = {0}, estimate = {0};
        for (Index i = 0; i < inputs; i += LANES) {
            Floats value = weights_at(linear, outputs[o] * inputs + i, ahead) - AT(linear->centre + i);
            exact += value * AT(x + i);
            estimate += ROUND(value * AT(inverse_spread + i) * (1 / scale)) * AT(rounded + i);
        }
        row[outputs[o]] += sum_of_lanes(exact - estimate * scale);
    }
}
