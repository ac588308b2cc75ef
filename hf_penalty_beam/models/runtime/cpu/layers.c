// The layers of an encoder, or of one decoder step, on rows without padding.
#include "kernels.h"

typedef struct {
    const float *weight, *bias;  // Without a bias it is RMSNorm, which leaves the mean in.
    float epsilon;
} Norm;

typedef struct {
    Norm norm;
    Linear query, key, value, output;  // Several heads of queries may share one of keys and values.
    Norm query_norm, key_norm;         // Of each head, if they have a weight.
} Attention;

enum { RELU, SILU, GELU, TANH_GELU };

typedef struct {
    Attention own, cross;
    Norm norm;
    Linear widen, gated, narrow;  // If `gated` has a weight, it multiplies the activation.
    Index activation;
} Layer;

typedef struct {
    const Layer *layers;
    Index depth, heads, norm_first, rotates_first;
    float scale;
    Norm last;
} Stack;

// What each row attends to: the slots of the pool that its list names. -1 is padding.
typedef struct {
    float *pool;                   // (layers, slots, 2, key heads, head width): keys and values.
    const Index *lists, *list_of;  // (any, length), and (rows).
    const float *bias;             // Null, or (heads, 2 * reach + 1): by a key's distance from
    const Index *positions;        // each row's position.
    const float *rotations;        // Null, or (positions, head width): cosines, then sines.
    const Index *ends;             // Null, or (rows): how much of its list each row may see.
    // Null, or (layers, heads): each head's part in `alignment`. To that is added how the head shares
    // its attention among the first `shown` places of the list, where `columns` is 1.
    const float *shares, *columns;
    float *alignment;  // (rows, shown), as `columns` is.
    Index shown, layer_stride, length, reach;
} Keys;

INLINE void normalise_row(const Norm *norm, const float *in, Index width, float *out) {
    Floats sum = {0}, squares = {0};
    for (Index i = 0; norm->bias && i < width; i += LANES) sum += AT(in + i);
    float mean = norm->bias ? total(sum) / width : 0;
    for (Index i = 0; i < width; i += LANES) squares += (AT(in + i) - mean) * (AT(in + i) - mean);
    float scale = 1 / sqrtf(total(squares) / width + norm->epsilon);
    for (Index i = 0; i < width; i += LANES) {
        Floats value = (AT(in + i) - mean) * scale * AT(norm->weight + i);
        if (norm->bias) value += AT(norm->bias + i);
        AT(out + i) = value;
    }
}

static void normalise(const Norm *norm, const float *x, Index rows, Index width, float *out) {
    SHARED for (Index row = 0; row < rows; row++) normalise_row(norm, x + row * width, width, out + row * width);
}

// Give the `size` floats of each row's heads their position, as a rotation, and their `norm`.
static void rotate(const Stack *stack, const Keys *keys, const Norm *norm, Target heads, Index rows, Index size) {
    Index width = stack->layers->own.query.outputs / stack->heads, half = width / 2;
    SHARED for (Index row = 0; row < rows; row++) {
        const float *cosines = keys->rotations + keys->positions[row] * width, *sines = cosines + half;
        for (float *head = row_of(heads, row), *end = head + size; head < end; head += width) {
            if (norm->weight && !stack->rotates_first) normalise_row(norm, head, width, head);
            _Pragma("omp simd") for (Index i = 0; i < half; i++) {
                float a = head[i], b = head[half + i];
                head[i] = a * cosines[i] - b * sines[i], head[half + i] = b * cosines[i] + a * sines[i];
            }
            if (norm->weight && stack->rotates_first) normalise_row(norm, head, width, head);
        }
    }
}

INLINE Floats sigmoid(Floats x) { return 1 / (1 + exponential(-greater(repeated(-60), x))); }

INLINE Floats activated(Floats x, Index kind) {
    if (kind == RELU) return greater(repeated(0), x);
    if (kind == SILU) return x * sigmoid(x);
    if (kind == TANH_GELU) return x * sigmoid(1.59576912f * (x + 0.044715f * x * x * x));
    // The normal distribution's tail, by Abramowitz and Stegun's formula 26.2.17.
    Floats t = 1 / (1 + 0.2316419f * greater(x, -x));
    Floats series = t * (t * (t * (t * 1.330274429f - 1.821255978f) + 1.781477937f) - 0.356563782f);
    Floats tail = 0.39894228f * exponential(-0.5f * x * x) * t * (series + 0.319381530f);
    return x * choose(x < 0, tail, 1 - tail);
}

// Softmax in place. `weights` has room for a vector more than `count`.
INLINE void softmax(float *weights, Index count) {
    Floats high = AT(weights + count) = repeated(-INFINITY), sum = {0};
    for (Index i = 0; i < count; i += LANES) high = greater(AT(weights + i), high);
    float peak = greatest(high);
    for (Index i = 0; i < count; i += LANES) sum += AT(weights + i) = exponential(AT(weights + i) - peak);
    float share = 1 / total(sum);
    for (Index i = 0; i < count; i += LANES) AT(weights + i) *= share;
}

static void add_alignment(const Keys *keys, Index row, const Index *places, const float *weights,
                          Index count, float share) {
    const float *columns = keys->columns + row * keys->shown;
    float sum = 0;
    while (count && places[count - 1] >= keys->shown) count--;
    for (Index key = 0; key < count; key++) sum += weights[key] * columns[places[key]];
    share /= MAX(sum, 1e-30f);
    for (Index key = 0; key < count; key++)
        keys->alignment[row * keys->shown + places[key]] += weights[key] * columns[places[key]] * share;
}

// Replace a head's query with its mix of the values that lie `at` in the slots. The keys lie before them.
INLINE void attend_head(const Stack *stack, const Keys *keys, float *query, Index width, const float **slots,
                        Index at, Index values, Index count, float *weights, const float *bias, const Index *places) {
    for (Index key = 0; key < count; key += 4) {
        Floats sums[4] = {0};
        Index i = 0;
        for (; i + LANES <= width; i += LANES)
            UNROLL for (int k = 0; k < 4; k++) sums[k] += AT(query + i) * AT(slots[key + k] + at + i);
        Four sum = totals(sums);
        for (; i < width; i++)
            for (int k = 0; k < 4; k++) sum[k] += query[i] * slots[key + k][at + i];
        *(Four *)(weights + key) = sum * stack->scale;
    }
    for (Index key = 0; bias && key < count; key++) weights[key] += bias[places[key]];
    softmax(weights, count);

    Index i = 0;
    for (; i + 4 * LANES <= width; i += 4 * LANES) {
        Floats sums[4] = {0};
        for (Index key = 0; key < count; key++)
            UNROLL for (int v = 0; v < 4; v++) sums[v] += weights[key] * AT(slots[key] + values + at + i + v * LANES);
        UNROLL for (int v = 0; v < 4; v++) AT(query + i + v * LANES) = sums[v];
    }
    if (i == width) return;
    for (Index rest = i; rest < width; rest++) query[rest] = 0;
    for (Index key = 0; key < count; key++)
        for (Index rest = i; rest < width; rest++) query[rest] += weights[key] * slots[key][values + at + rest];
}

// Replace each row's queries with its mix of values.
static void attend(const Stack *stack, const Keys *keys, Index layer, float *queries, Index rows) {
    Index heads = stack->heads, inner = stack->layers->own.query.outputs, width = inner / heads;
    Index values = stack->layers->own.key.outputs, group = inner / values, places[keys->length + 1];
    const float *slots[keys->length + 4], *pool = keys->pool + layer * keys->layer_stride;
    float weights[keys->length + LANES];
    SHARED for (Index row = 0; row < rows; row++) {
        const Index *list = keys->lists + keys->list_of[row] * keys->length;
        Index count = 0, end = keys->ends ? keys->ends[row] : keys->length;
        for (Index place = 0; place < end; place++)
            if (list[place] >= 0) places[count] = place, slots[count++] = pool + list[place] * 2 * values;
        for (int spare = 0; spare < 4; spare++) slots[count + spare] = pool;

        for (Index head = 0; head < heads; head++) {
            float *query = queries + row * inner + head * width;
            const float *bias = keys->bias;
            if (bias) bias += head * (2 * keys->reach + 1) + keys->reach - keys->positions[row];
            Index at = head / group * width;
            if (width == 64) attend_head(stack, keys, query, 64, slots, at, values, count, weights, bias, places);
            else attend_head(stack, keys, query, width, slots, at, values, count, weights, bias, places);
            if (keys->shares && keys->shares[layer * heads + head])
                add_alignment(keys, row, places, weights, count, keys->shares[layer * heads + head]);
        }
    }
}

static void store(const Attention *attention, const float *x, Index rows, float *pool, const Index *slots) {
    Index inner = attention->key.outputs;
    multiply(&attention->key, x, rows, (Target){pool, 2 * inner, slots, 0});
    multiply(&attention->value, x, rows, (Target){pool + inner, 2 * inner, slots, 0});
}

static void feed_forward(const Layer *layer, const float *x, Index rows, float *scratch, Target out) {
    Index wide = layer->widen.outputs;
    float *spare = scratch + rows * wide, *gated = layer->gated.weight ? spare : 0;
    multiply(&layer->widen, x, rows, (Target){scratch, wide, 0, 0});
    if (gated) multiply(&layer->gated, x, rows, (Target){gated, wide, 0, 0});
    SHARED for (Index i = 0; i < rows * wide; i += LANES) {
        AT(scratch + i) = activated(AT(scratch + i), layer->activation);
        if (gated) AT(scratch + i) *= AT(gated + i);
    }
    if (layer->activation != RELU || !add_sparse_product(&layer->narrow, scratch, rows, out, spare))
        multiply(&layer->narrow, scratch, rows, out);
}

static void run(const Stack *stack, float *x, Index rows, const Keys *own, const Index *slots,
                const Keys *source, float *scratch, Index only_stores) {
    Index width = stack->layers->own.query.inputs;
    float *input = stack->norm_first ? scratch : x, *wide = scratch + rows * width;
    Target residual = {x, width, 0, 1};
    for (Index depth = 0; depth < stack->depth; depth++) {
        const Layer *layer = stack->layers + depth;
        const Attention *attentions[] = {&layer->own, &layer->cross, 0};
        for (int part = 0; part < 3; part += source ? 1 : 2) {
            const Attention *attention = attentions[part];
            const Norm *norm = attention ? &attention->norm : &layer->norm;
            if (stack->norm_first) normalise(norm, x, rows, width, input);
            if (attention) {
                Index inner = attention->query.outputs, keys = attention->key.outputs;
                Target queries = {wide, inner, 0, 0}, pool = {own->pool + depth * own->layer_stride, 2 * keys, slots, 0};
                if (part == 0) store(attention, input, rows, pool.start, slots);
                if (own->rotations) rotate(stack, own, &attention->key_norm, pool, rows, keys);
                if (only_stores && depth == stack->depth - 1) return;
                multiply(&attention->query, input, rows, queries);
                if (own->rotations) rotate(stack, own, &attention->query_norm, queries, rows, inner);
                attend(stack, part == 0 ? own : source, depth, wide, rows);
                multiply(&attention->output, wide, rows, residual);
            } else {
                feed_forward(layer, input, rows, wide, residual);
            }
            if (!stack->norm_first) normalise(norm, x, rows, width, x);
        }
    }
    if (stack->last.weight) normalise(&stack->last, x, rows, width, x);
}

// Take `x` through the stack, in place. Its keys and values go to `slots`. Only the decoder of an
// encoder has a `source`. With `only_stores`, as for a prompt, nothing else is wanted of `x`.
void transform(const Stack *stack, float *x, Index rows, const Keys *own, const Index *slots,
               const Keys *source, float *scratch, Index only_stores, int threads) {
    ON_THREADS(threads, run(stack, x, rows, own, slots, source, scratch, only_stores));
}

// Fill each layer's pool with the keys and values of the encoder's output.
void remember(const Stack *stack, const float *encoded, Index rows, float *pool, int threads) {
    for (Index depth = 0; depth < stack->depth; depth++) {
        const Attention *cross = &stack->layers[depth].cross;
        ON_THREADS(threads, store(cross, encoded, rows, pool + depth * rows * 2 * cross->key.outputs, 0));
    }
}

void project(const Linear *linear, const float *x, Index rows, float *out, const Index *places, int threads) {
    ON_THREADS(threads, multiply(linear, x, rows, (Target){out, linear->outputs, places, 0}));
}
