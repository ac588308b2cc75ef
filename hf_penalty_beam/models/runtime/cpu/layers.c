// The layers of an encoder, or of one decoder step, on rows without padding.
#include "kernels.h"

#define HEADS 8  // Heads that attend together. Their weights must fit on the stack.

typedef struct {
    const float *weight, *bias;  // The bias is null for RMSNorm, which does not subtract the mean.
    float epsilon;
} Norm;

typedef struct {
    Norm norm;
    Linear query, key, value, output;  // Several query heads may share one key-value head.
    Norm query_norm, key_norm;         // Applied to each head, if they have a weight.
} Attention;

enum { RELU, SILU, GELU, TANH_GELU };

typedef struct {
    Attention self_attn, cross_attn;
    Norm norm;
    Linear ffn_in, ffn_multiplier, ffn_out;  // If `ffn_multiplier` has a weight, it multiplies the activation.
    Index activation;
} Layer;

typedef struct {
    const Layer *layers;
    Index depth, heads, norm_first, rotates_first;
    float scale;
    Norm final_norm;
} Stack;

// What each row attends to: the slots of the pool that its list names. -1 is padding.
typedef struct {
    float *pool;                       // (layers, slots, 2, key heads, head width): keys and values.
    const Index *lists, *list_of_row;  // Lists of slots (any, length), and each row's list (rows).
    const float *bias;                 // Null, or (heads, 2 * max_distance + 1): relative position bias.
    const Index *positions;            // (rows)
    const float *rotations;            // Null, or (positions, head width): cosines, then sines.
    const Index *ends;                 // Null, or (rows): how much of its list each row may see.
    // `head_weights` is null, or (layers, heads): each head's weight in `alignment`. A head adds its attention
    // over the first `source_length` entries of the list, normalised over those where `columns` is 1.
    const float *head_weights, *columns;
    float *alignment;  // (rows, source_length), like `columns`.
    Index source_length, layer_stride, length, max_distance;
} Keys;

INLINE void normalise_row(const Norm *norm, const float *in, Index width, float *out) {
    Floats sum = {0}, squares = {0};
    for (Index i = 0; norm->bias && i < width; i += LANES) sum += AT(in + i);
    float mean = norm->bias ? sum_of_lanes(sum) / width : 0;
    for (Index i = 0; i < width; i += LANES) squares += (AT(in + i) - mean) * (AT(in + i) - mean);
    float scale = 1 / sqrtf(sum_of_lanes(squares) / width + norm->epsilon);
    for (Index i = 0; i < width; i += LANES) {
        Floats value = (AT(in + i) - mean) * scale * AT(norm->weight + i);
        if (norm->bias) value += AT(norm->bias + i);
        AT(out + i) = value;
    }
}

static void normalise(const Norm *norm, const float *x, Index rows, Index width, float *out) {
    SHARED for (Index row = 0; row < rows; row++) normalise_row(norm, x + row * width, width, out + row * width);
}

// Apply RoPE and `norm` to each head in the `size` floats of each row.
static void rotate(const Stack *stack, const Keys *keys, const Norm *norm, Destination heads, Index rows, Index size) {
    Index width = stack->layers->self_attn.query.outputs / stack->heads, half = width / 2;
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

INLINE Floats sigmoid(Floats x) { return 1 / (1 + exponential(-maximum(broadcast(-60), x))); }

INLINE Floats activated(Floats x, Index kind) {
    if (kind == RELU) return maximum(broadcast(0), x);
    if (kind == SILU) return x * sigmoid(x);
    if (kind == TANH_GELU) return x * sigmoid(1.59576912f * (x + 0.044715f * x * x * x));
    // The normal distribution's tail, by Abramowitz and Stegun's formula 26.2.17.
    Floats t = 1 / (1 + 0.2316419f * maximum(x, -x));
    Floats series = t * (t * (t * (t * 1.330274429f - 1.821255978f) + 1.781477937f) - 0.356563782f);
    Floats tail = 0.39894228f * exponential(-0.5f * x * x) * t * (series + 0.319381530f);
    return x * choose(x < 0, tail, 1 - tail);
}

// Softmax in place. `weights` must have room for one vector past `count`.
INLINE void softmax(float *weights, Index count) {
    Floats high = AT(weights + count) = broadcast(-INFINITY), sum = {0};
    for (Index i = 0; i < count; i += LANES) high = maximum(AT(weights + i), high);
    float peak = max_of_lanes(high);
    for (Index i = 0; i < count; i += LANES) sum += AT(weights + i) = exponential(AT(weights + i) - peak);
    float share = 1 / sum_of_lanes(sum);
    for (Index i = 0; i < count; i += LANES) AT(weights + i) *= share;
}

static void add_alignment(const Keys *keys, Index row, const Index *key_positions, const float *weights,
                          Index count, float share) {
    const float *columns = keys->columns + row * keys->source_length;
    float sum = 0;
    while (count && key_positions[count - 1] >= keys->source_length) count--;
    for (Index key = 0; key < count; key++) sum += weights[key] * columns[key_positions[key]];
    share /= MAX(sum, 1e-30f);
    for (Index key = 0; key < count; key++)
        keys->alignment[row * keys->source_length + key_positions[key]] +=
            weights[key] * columns[key_positions[key]] * share;
}

// The slots that one row attends to, with four spare ones after the last, and where each is in its list.
typedef struct {
    const float **slots;
    const Index *positions;
    Index count;
} Attended;

// Replace the queries of a row's heads from `first` on, at most HEADS, with their attention output.
// The pool is larger than the cache, so each slot's keys are read in one sweep, and its values prefetched.
INLINE void attend_heads(const Stack *stack, const Keys *keys, Index layer, Index row, Attended to, float *queries,
                         Index first, Index width) {
    Index heads = MIN(HEADS, stack->heads - first), values = stack->layers->self_attn.key.outputs;
    Index group = stack->heads * width / values, offsets[HEADS];
    float weights[HEADS][(to.count / LANES + 2) * LANES] __attribute__((aligned(64)));
    queries += first * width;
    for (Index head = 0; head < heads; head++) offsets[head] = (first + head) / group * width;

    for (Index key = 0; key < to.count; key += 4)
        for (Index head = 0; head < heads; head++) {
            const float *query = queries + head * width;
            Floats sums[4] = {0};
            Index i = 0, at = offsets[head];
            for (; i + LANES <= width; i += LANES) UNROLL for (int k = 0; k < 4; k++) {
                __builtin_prefetch(to.slots[key + k] + values + at + i, 0, 2);
                sums[k] += AT(query + i) * AT(to.slots[key + k] + at + i);
            }
            Four sum = sums_of_four_vectors(sums);
            for (; i < width; i++)
                for (int k = 0; k < 4; k++) sum[k] += query[i] * to.slots[key + k][at + i];
            *(Four *)(weights[head] + key) = sum * stack->scale;
        }
    for (Index head = 0; head < heads; head++) {
        if (keys->bias) {
            const float *bias = keys->bias + (first + head) * (2 * keys->max_distance + 1) + keys->max_distance;
            for (Index key = 0; key < to.count; key++) weights[head][key] += bias[to.positions[key] - keys->positions[row]];
        }
        softmax(weights[head], to.count);
        float share = keys->head_weights ? keys->head_weights[layer * stack->heads + first + head] : 0;
        if (share) add_alignment(keys, row, to.positions, weights[head], to.count, share);
    }

    for (Index head = 0; head < heads; head++) {
        float *output = queries + head * width;
        Index i = 0, at = values + offsets[head];
        for (; i + 4 * LANES <= width; i += 4 * LANES) {
            Floats sums[4] = {0};
            for (Index key = 0; key < to.count; key++)
                UNROLL for (int v = 0; v < 4; v++) sums[v] += weights[head][key] * AT(to.slots[key] + at + i + v * LANES);
            UNROLL for (int v = 0; v < 4; v++) AT(output + i + v * LANES) = sums[v];
        }
        if (i == width) continue;
        for (Index rest = i; rest < width; rest++) output[rest] = 0;
        for (Index key = 0; key < to.count; key++)
            for (Index rest = i; rest < width; rest++) output[rest] += weights[head][key] * to.slots[key][at + rest];
    }
}

// Replace each row's queries with their attention output.
static void attend(const Stack *stack, const Keys *keys, Index layer, float *queries, Index rows) {
    Index inner = stack->layers->self_attn.query.outputs, width = inner / stack->heads;
    Index slot_size = 2 * stack->layers->self_attn.key.outputs, positions[keys->length + 1];
    const float *slots[keys->length + 4], *pool = keys->pool + layer * keys->layer_stride;
    SHARED for (Index row = 0; row < rows; row++) {
        const Index *list = keys->lists + keys->list_of_row[row] * keys->length;
        Index count = 0, end = keys->ends ? keys->ends[row] : keys->length;
        for (Index position = 0; position < end; position++)
            if (list[position] >= 0) positions[count] = position, slots[count++] = pool + list[position] * slot_size;
        for (int spare = 0; spare < 4; spare++) slots[count + spare] = pool;

        Attended to = {slots, positions, count};
        for (Index first = 0; first < stack->heads; first += HEADS) {
            // A constant width lets the compiler unroll the usual case.
            if (width == 64) attend_heads(stack, keys, layer, row, to, queries + row * inner, first, 64);
            else attend_heads(stack, keys, layer, row, to, queries + row * inner, first, width);
        }
    }
}

static void store_keys_values(const Attention *attention, const float *x, Index rows, float *pool, const Index *slots) {
    Index inner = attention->key.outputs;
    multiply(&attention->key, x, rows, (Destination){pool, 2 * inner, slots, 0});
    multiply(&attention->value, x, rows, (Destination){pool + inner, 2 * inner, slots, 0});
}

static void feed_forward(const Layer *layer, const float *x, Index rows, float *scratch, Destination out) {
    Index wide = layer->ffn_in.outputs;
    float *spare = scratch + rows * wide, *ffn_multiplier = layer->ffn_multiplier.weight ? spare : 0;
    multiply(&layer->ffn_in, x, rows, (Destination){scratch, wide, 0, 0});
    if (ffn_multiplier) multiply(&layer->ffn_multiplier, x, rows, (Destination){ffn_multiplier, wide, 0, 0});
    SHARED for (Index i = 0; i < rows * wide; i += LANES) {
        AT(scratch + i) = activated(AT(scratch + i), layer->activation);
        if (ffn_multiplier) AT(scratch + i) *= AT(ffn_multiplier + i);
    }
    if (layer->activation != RELU || !add_sparse_product(&layer->ffn_out, scratch, rows, out, spare))
        multiply(&layer->ffn_out, scratch, rows, out);
}

static void run_layers(const Stack *stack, float *x, Index rows, const Keys *self_keys, const Index *slots,
                       const Keys *source, float *scratch, Index cache_only) {
    Index width = stack->layers->self_attn.query.inputs;
    float *input = stack->norm_first ? scratch : x, *wide = scratch + rows * width;
    Destination residual = {x, width, 0, 1};
    for (Index depth = 0; depth < stack->depth; depth++) {
        const Layer *layer = stack->layers + depth;
        const Attention *attentions[] = {&layer->self_attn, &layer->cross_attn, 0};
        for (int part = 0; part < 3; part += source ? 1 : 2) {
            const Attention *attention = attentions[part];
            const Norm *norm = attention ? &attention->norm : &layer->norm;
            if (stack->norm_first) normalise(norm, x, rows, width, input);
            if (attention) {
                Index inner = attention->query.outputs, keys = attention->key.outputs;
                Destination queries = {wide, inner, 0, 0};
                Destination pool = {self_keys->pool + depth * self_keys->layer_stride, 2 * keys, slots, 0};
                if (part == 0) store_keys_values(attention, input, rows, pool.start, slots);
                if (self_keys->rotations) rotate(stack, self_keys, &attention->key_norm, pool, rows, keys);
                if (cache_only && depth == stack->depth - 1) return;
                multiply(&attention->query, input, rows, queries);
                if (self_keys->rotations) rotate(stack, self_keys, &attention->query_norm, queries, rows, inner);
                attend(stack, part == 0 ? self_keys : source, depth, wide, rows);
                multiply(&attention->output, wide, rows, residual);
            } else {
                feed_forward(layer, input, rows, wide, residual);
            }
            if (!stack->norm_first) normalise(norm, x, rows, width, x);
        }
    }
    if (stack->final_norm.weight) normalise(&stack->final_norm, x, rows, width, x);
}

// Run `x` through the stack in place, storing its keys and values in `slots`. `source` is null without
// cross-attention. With `cache_only`, as for a prompt, it stops once the last keys and values are stored.
void run_stack(const Stack *stack, float *x, Index rows, const Keys *self_keys, const Index *slots,
               const Keys *source, float *scratch, Index cache_only, int threads) {
    ON_THREADS(threads, run_layers(stack, x, rows, self_keys, slots, source, scratch, cache_only));
}

// Fill each layer's pool with the keys and values of the encoder's output.
void store_sources(const Stack *stack, const float *encoded, Index rows, float *pool, int threads) {
    for (Index depth = 0; depth < stack->depth; depth++) {
        const Attention *cross = &stack->layers[depth].cross_attn;
        ON_THREADS(threads, store_keys_values(cross, encoded, rows, pool + depth * rows * 2 * cross->key.outputs, 0));
    }
}

void project(const Linear *linear, const float *x, Index rows, float *out, const Index *key_positions, int threads) {
    ON_THREADS(threads, multiply(linear, x, rows, (Destination){out, linear->outputs, key_positions, 0}));
}
