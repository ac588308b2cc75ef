// What the C files share. `library.py` mirrors these structures, and callers check every shape.
#include "vectors.h"

// Every thread makes the `call`, and the loops that are marked SHARED divide their turns among them.
#define ON_THREADS(threads, call) \
    if (threads > 1) { _Pragma("omp parallel num_threads(threads)") call; } else call
#define SHARED _Pragma("omp for schedule(static)")

typedef struct {
    Index outputs, inputs, is_bfloat16;  // `inputs` is a multiple of 16, and in bfloat16 of 32.
    const void *weight;                  // (outputs, inputs)
    const float *bias;                   // (outputs), or null.
    // The rest is null except in int8, where weight ≈ centre + spread · level · scale.
    const float *centre, *spread;  // (inputs)
    float *scales, *sums;          // (outputs, rounded up to 32). `sums` are of level · scale.
    int32_t *levels;
} Linear;

// A vector of weights, from the `first`. Those that are `ahead` of them are fetched meanwhile.
INLINE Floats weights_at(const Linear *linear, Index first, Index ahead) {
    __builtin_prefetch((const char *)linear->weight + (first + ahead) * (linear->is_bfloat16 ? 2 : 4), 0, 2);
    if (linear->is_bfloat16) return from_bfloat16((const uint16_t *)linear->weight + first);
    return AT((const float *)linear->weight + first);
}

// Where a product goes: its row `r` is at `start + stride * places[r]`, or with no places, at `r`.
typedef struct {
    float *start;
    Index stride;
    const Index *places;
    int adds;  // To what is there.
} Target;

INLINE float *row_of(Target out, Index row) {
    return out.start + out.stride * (out.places ? out.places[row] : row);
}

void multiply_floats(const Linear *linear, const float *x, Index rows, Target out);
void multiply_levels(const Linear *linear, const float *x, Index rows, Target out);
int add_sparse_product(const Linear *linear, const float *x, Index rows, Target out, float *scratch);
void correct(const Linear *linear, const float *x, const Index *outputs, Index count, float *row);

INLINE void multiply(const Linear *linear, const float *x, Index rows, Target out) {
    (linear->levels ? multiply_levels : multiply_floats)(linear, x, rows, out);
}

// What scorers read and change at a step.
typedef struct {
    const Index *tokens, *sentences;  // (rows, length), and (rows / beams): each one's source.
    const float *widths, *digits;     // By token.
    float *scores;                    // (rows, size)
    Index rows, beams, length, size, known_tokens, source_length;
} Beams;

INLINE float of_token(const float *table, const Beams *beams, Index token) {
    return (uint64_t)token < (uint64_t)beams->known_tokens ? table[token] : 0;
}
