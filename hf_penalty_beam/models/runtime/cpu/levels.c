// A matrix product in 8-bit integers, which are called levels.
//
// Each output and each row of `x` has its own scale, so a row does not depend on the others. A word
// holds four levels: word `i` has inputs `i`, `i + inputs / 4`, and so on. Weights are stored in
// panels of PANEL outputs, word by word.
#include "kernels.h"

#define PANEL (2 * LANES)
#if defined(__AVX512VNNI__)
#define HEIGHT 8
#else
#define HEIGHT 4
#endif
#define RUN 4        // Words whose products are summed in 16 bits, which is twice as fast as in 32.
#define BLOCK 65536  // Words of `x` at a time. A row may have an eighth of this.
#define AHEAD 8192    // Bytes of weights that are fetched before their turn.
#define MOST_ROWS 256
#define TINY 1e-12f

typedef struct { float least, step; } Range;  // Of a row: x · spread ≈ least + level · step.

INLINE void pack(const float *levels, Index words, int32_t *packed) {
    for (Index i = 0; i < words; i++) {
        uint32_t word = 0;
        for (int byte = 0; byte < 4; byte++)
            word |= (uint32_t)((int32_t)levels[byte * words + i] & 255) << 8 * byte;
        packed[i] = word;
    }
}

static Range round_input(const Linear *linear, const float *x, float *levels) {
    Floats high = repeated(-INFINITY), low = high, poison = {0};
    for (Index i = 0; i < linear->inputs; i += LANES) {
        Floats value = AT(levels + i) = AT(x + i) * AT(linear->spread + i);
        high = greater(value, high), low = greater(-value, low), poison += value * 0;
    }
    float least = -greatest(low), step = MAX(greatest(high) - least, TINY) / 255;
    for (Index i = 0; i < linear->inputs; i += LANES)
        AT(levels + i) = ROUND((AT(levels + i) - least) * (1 / step));
    return (Range){least + total(poison), step};  // NaN stays NaN.
}

#if defined(__AVX512VNNI__)
// These processors sum in 32 bits at full speed, so all the levels can be used.
static float scale_of(const float *values, Index words) {
    Floats most = repeated(TINY);
    for (Index i = 0; i < 4 * words; i += LANES) most = greater(greater(AT(values + i), -AT(values + i)), most);
    return greatest(most) / 127;
}

INLINE void add_run(Ints (*sums)[2], const int32_t *x, Index words, const Ints *weights, int height) {
    UNROLL for (int word = 0; word < RUN; word++)
        UNROLL for (int r = 0; r < height; r++) UNROLL for (int half = 0; half < 2; half++) {
            __m512i inputs = _mm512_set1_epi32(x[r * words + word]), sum = (__m512i)sums[r][half];
            // GCC copies the sum to and fro around its own form of this instruction.
            __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights[2 * word + half]));
            sums[r][half] = (Ints)sum;
        }
}
#else
// The scale at which neither the positive nor the negative levels of a 16-bit sum add up to over
// 128, even if each is rounded up. Times inputs of up to 255, they then cannot overflow.
static float scale_of(const float *values, Index words) {
    float most = TINY, signs[2 * words], sizes[2 * words];
    for (int half = 0; half < 2; half++)
        for (Index i = 0; i < words; i++) {
            float a = values[2 * half * words + i], b = values[(2 * half + 1) * words + i];
            signs[half * words + i] = a + b, sizes[half * words + i] = fabsf(a) + fabsf(b);
        }
    _Pragma("omp simd reduction(max:most)")
    for (Index i = 0; i < 2 * words; i += RUN) {
        float sign = 0, size = 0;
        UNROLL for (int word = 0; word < RUN; word++) sign += signs[i + word], size += sizes[i + word];
        most = MAX((size + fabsf(sign)) / 2, most);
    }
    return most / (128 - RUN);
}

INLINE void add_run(Ints (*sums)[2], const int32_t *x, Index words, const Ints *weights, int height) {
    Shorts parts[HEIGHT][2];
    UNROLL for (int word = 0; word < RUN; word++)
        UNROLL for (int r = 0; r < height; r++) UNROLL for (int half = 0; half < 2; half++) {
            Shorts product = byte_products(x[r * words + word] + (Ints){0}, weights[2 * word + half]);
            if (word) product += parts[r][half];
            IN_REGISTER(product);
            parts[r][half] = product;
        }
    UNROLL for (int r = 0; r < height; r++) UNROLL for (int half = 0; half < 2; half++)
        sums[r][half] += widened(parts[r][half]);
}
#endif

static void round_weights(Linear *linear) {
    Index inputs = linear->inputs, words = inputs / 4;
    float values[inputs], narrowing[inputs];
    int32_t packed[words];
    for (Index i = 0; i < inputs; i++) narrowing[i] = 1 / linear->spread[i];
    SHARED for (Index output = 0; output < linear->outputs; output++) {
        for (Index i = 0; i < inputs; i += LANES) {
            Floats weight = weights_at(linear, output * inputs + i, 2 * inputs);
            AT(values + i) = (weight - AT(linear->centre + i)) * AT(narrowing + i);
        }
        float scale = scale_of(values, words);
        Floats sum = {0};
        for (Index i = 0; i < inputs; i += LANES)
            sum += AT(values + i) = ROUND(AT(values + i) * (1 / scale));
        linear->scales[output] = scale, linear->sums[output] = total(sum) * scale;
        pack(values, words, packed);
        int32_t *column = linear->levels + output / PANEL * PANEL * words + output % PANEL;
        for (Index i = 0; i < words; i++) column[i * PANEL] = packed[i];
    }
}

void quantise(Linear *linear, int threads) { ON_THREADS(threads, round_weights(linear)); }

INLINE void tile(const Linear *linear, const int32_t *x, const Range *ranges, Target out, int height,
                 Index row, Index output) {
    Index words = linear->inputs / 4;
    const Ints *weights = (const Ints *)(linear->levels + output * words);
    // A table of logits is larger than the cache, so the next panel's place is fetched meanwhile.
    UNROLL for (int r = 0; r < height; r++) __builtin_prefetch(row_of(out, row + r) + output + PANEL, 1, 2);
    Ints sums[HEIGHT][2];
    UNROLL for (int r = 0; r < height; r++) sums[r][0] = sums[r][1] = (Ints){0};
    for (Index i = 0; i < words; i += RUN) {
        UNROLL for (int line = 0; line < RUN * LANES / 8; line++)
            __builtin_prefetch((const char *)(weights + 2 * i) + AHEAD + 64 * line, 0, 2);
        add_run(sums, x + i, words, weights + 2 * i, height);
    }

    UNROLL for (int half = 0; half < 2; half++) {
        Index first = output + half * LANES, count = linear->outputs - first;
        UNROLL for (int r = 0; r < height; r++) {
            float *result = row_of(out, row + r) + first;
            Floats sum = __builtin_convertvector(sums[r][half], Floats) * AT(linear->scales + first);
            sum = sum * ranges[r].step + ranges[r].least * AT(linear->sums + first);
            if (count >= LANES) {
                if (linear->bias) sum += AT(linear->bias + first);
                if (out.adds) sum += AT(result);
                AT(result) = sum;
            } else {
                for (Index o = 0; o < count; o++)
                    result[o] = sum[o] + (linear->bias ? linear->bias[first + o] : 0) + (out.adds ? result[o] : 0);
            }
        }
    }
}

// The centre is left out. It is zero, or else it would add the same to each of a row's logits.
void multiply_levels(const Linear *linear, const float *x, Index rows, Target out) {
    Index words = linear->inputs / 4, block = MIN(MOST_ROWS, BLOCK / words / HEIGHT * HEIGHT);
    int32_t packed[BLOCK];
    Range ranges[MOST_ROWS];
    float levels[linear->inputs];
    for (Index top = 0; top < rows; top += block) {
        Index count = MIN(block, rows - top);
        for (Index r = 0; r < count; r++) {
            ranges[r] = round_input(linear, x + (top + r) * linear->inputs, levels);
            pack(levels, words, packed + r * words);
        }
        SHARED for (Index output = 0; output < linear->outputs; output += PANEL) {
            Index r = 0;
            for (; r + HEIGHT <= count; r += HEIGHT)
                tile(linear, packed + r * words, ranges + r, out, HEIGHT, top + r, output);
            if (r + HEIGHT / 2 <= count) {
                tile(linear, packed + r * words, ranges + r, out, HEIGHT / 2, top + r, output);
                r += HEIGHT / 2;
            }
            for (; r < count; r++) tile(linear, packed + r * words, ranges + r, out, 1, top + r, output);
        }
    }
}

// Add to some `outputs` of a `row` what rounding took from them. The levels are made again from the
// weight, which has to be read anyway.
void correct(const Linear *linear, const float *x, const Index *outputs, Index count, float *row) {
    Index inputs = linear->inputs;
    float rounded[inputs], narrowing[inputs];
    Range range = round_input(linear, x, rounded);
    for (Index i = 0; i < inputs; i++)
        rounded[i] = range.least + rounded[i] * range.step, narrowing[i] = 1 / linear->spread[i];
    for (Index o = 0; o < count; o++) {
        Index ahead = (outputs[MIN(o + 2, count - 1)] - outputs[o]) * inputs;
        float scale = linear->scales[outputs[o]];
        Floats exact = {0}, estimate = {0};
        for (Index i = 0; i < inputs; i += LANES) {
            Floats value = weights_at(linear, outputs[o] * inputs + i, ahead) - AT(linear->centre + i);
            exact += value * AT(x + i);
            estimate += ROUND(value * AT(narrowing + i) * (1 / scale)) * AT(rounded + i);
        }
        row[outputs[o]] += total(exact - estimate * scale);
    }
}
