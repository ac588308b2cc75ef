// What the C files share. `library.py` mirrors these structures, and callers check every shape.
#include "vectors.h"

// Every thread makes the `call`, and each loop marked SHARED divides its iterations among them.
#define ON_THREADS(threads, call) \
    if (threads > 1) { _Pragma("omp parallel num_threads(threads)") call; } else call
#define SHARED _Pragma("omp for schedule(static)")

typedef struct {
    Index outputs, inputs, is_bfloat16;  // `inputs` is a multiple of 16, and in bfloat16 of 32.
    const void *weight;                  // (outputs, inputs)
    const float *bias;                   // (outputs), or null.
    // The rest is null except in int8, where weight ≈ centre + spread · int8_weight · scale.
    const float *centre, *spread;  // (inputs)
    float *scales, *sums;          // (outputs, rounded up to 32). `sums` adds up each row's int8_weight · scale.
    int32_t *int8_weight;
} Linear;

// Load a vector of weights at index `first`, and prefetch those `ahead` of it.
INLINE Floats weights_at(const Linear *linear, Index first, Index ahead) {
    __builtin_prefetch((const char *)linear->weight + (first + ahead) * (linear->is_bfloat16 ? 2 : 4), 0, 2);
    if (linear->is_bfloat16) return from_bfloat16((const uint16_t *)linear->weight + first);
    return AT((const float *)linear->weight + first);
}

// Where a product is written: row `r` goes to `start + stride * indices[r]`, or with no indices, to row `r`.
typedef struct {
    float *start;
    Index stride;
    const Index *indices;
    int accumulate;  // Add to the existing values instead of replacing them.
} Destination;

INLINE float *row_of(Destination out, Index row) {
    return out.start + out.stride * (out.indices ? out.indices[row] : row);
}

void multiply_floats(const Linear *linear, const float *x, Index rows, Destination out);
void multiply_int8(const Linear *linear, const float *x, Index rows, Destination out);
int add_sparse_product(const Linear *linear, const float *x, Index rows, Destination out, float *scratch);
void correct_logits(const Linear *linear, const float *x, const Index *outputs, Index count, float *row);

INLINE void multiply(const Linear *linear, const float *x, Index rows, Destination out) {
    (linear->int8_weight ? multiply_int8 : multiply_floats)(linear, x, rows, out);
}

// How to correct a table of logits that were estimated in int8.
typedef struct {
    const Linear *linear;
    const float *x;         // The output layer's inputs.
    const Index *x_of_row;  // For each row of the table, its row of `x`, or -1 if it was not computed.
    uint8_t *corrected;     // A bit for each logit that has been corrected: (rows of `x`, size / 8 + 1).
    Index count;            // How many of a row's highest scores are corrected.
} Estimates;

// What scorers read and change at a step.
typedef struct {
    const Index *tokens, *sentences;     // (rows, length), and (rows / beams): each sentence's source.
    const float *byte_lengths, *digits;  // By token.
    float *scores;                       // (rows, size)
    Index rows, beams, length, size, table_size, source_length;
} Beams;

INLINE float look_up_token(const float *table, const Beams *beams, Index token) {
    return (uint64_t)token < (uint64_t)beams->table_size ? table[token] : 0;
}
