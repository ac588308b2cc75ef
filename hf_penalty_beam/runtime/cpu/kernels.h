// What the C files share. `library.py` mirrors these structures, and callers check every shape.
#include "vectors.h"

// Every thread makes the `call`, and the loops that are marked SHARED divide their turns among them.
#define ON_THREADS(threads, call) \
    if (threads > 1) { _Pragma("omp parallel num_threads(threads)") call; } else call
#define SHARED _Pragma("omp for schedule(static)")

typedef struct {
    Index outputs, inputs;       // `inputs` is a multiple of 16.
    const float *weight, *bias;  // (outputs, inputs), and (outputs) or null.
    // The rest is null except in int8, where weight ≈ centre + spread · level · scale.
    const float *centre, *spread;  // (inputs)
    float *scales, *sums;          // (outputs, rounded up to 32). `sums` are of level · scale.
    int32_t *levels;
} Linear;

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
