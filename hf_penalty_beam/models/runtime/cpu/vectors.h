// Arithmetic on vectors of the processor's own width, in the notation that GCC and Clang share.
#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#if defined(LANES)  // A test may ask for a width that the processor lacks.
#elif defined(__AVX512BW__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

#define VECTOR(bytes) __attribute__((vector_size(bytes), aligned(4), may_alias))
typedef float Floats VECTOR(4 * LANES);
typedef float Four VECTOR(16);
typedef int32_t Ints VECTOR(4 * LANES);
typedef int32_t FourInts VECTOR(16);
typedef int16_t Shorts VECTOR(4 * LANES);
typedef uint16_t Halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
typedef int64_t Index;

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")
#define AT(address) (*(Floats *)(address))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#if defined(__clang__)
#define SHUFFLE(Mask, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(Mask, a, b, ...) __builtin_shuffle(a, b, (Mask){__VA_ARGS__})
#endif

// The same shuffle in each group of four lanes. Indices 0 to 3 select from `a`, and 4 to 7 from `b`.
#define LANE_INDEX(first, i) (first + i % 4 + i / 4 * LANES)
#define INDICES_4(first, i, j, k, l) \
    LANE_INDEX(first, i), LANE_INDEX(first, j), LANE_INDEX(first, k), LANE_INDEX(first, l)
#define INDICES_8(first, ...) INDICES_4(first, __VA_ARGS__), INDICES_4(first + 4, __VA_ARGS__)
#define INDICES_16(first, ...) INDICES_8(first, __VA_ARGS__), INDICES_8(first + 8, __VA_ARGS__)
#define JOINED(a, b) a##b
#define INDICES(lanes) JOINED(INDICES_, lanes)
#define SHUFFLE_FOURS(a, b, ...) SHUFFLE(Ints, a, b, INDICES(LANES)(0, __VA_ARGS__))

// Stops the compiler from loading a vector anew for each use, or reordering the sum that it is in.
#if defined(__AVX2__) && LANES == 8 || defined(__AVX512BW__)
#define IN_REGISTER(vector) __asm__("" : "+v"(vector))
#else
#define IN_REGISTER(vector)
#endif

INLINE Floats broadcast(float value) { return value - (Floats){0}; }

INLINE Floats choose(Ints mask, Floats yes, Floats no) {
    return (Floats)((mask & (Ints)yes) | (~mask & (Ints)no));
}

// The lane-wise maximum, or `b` where either is NaN.
INLINE Floats maximum(Floats a, Floats b) {
#if defined(__AVX512BW__) && LANES == 16
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__) && LANES == 8
    return _mm256_max_ps(a, b);
#else
    return choose(a > b, a, b);
#endif
}

// A bit for each lane that exceeds `floor`.
INLINE unsigned lanes_above(Floats v, float floor) {
#if defined(__AVX512BW__) && LANES == 16
    return _mm512_cmp_ps_mask(v, broadcast(floor), _CMP_GT_OQ);
#elif defined(__AVX2__) && LANES == 8
    return _mm256_movemask_ps((__m256)(v > floor));
#else
    unsigned bits = 0;
    for (int lane = 0; lane < LANES; lane++) bits |= (v[lane] > floor) << lane;
    return bits;
#endif
}

INLINE float max_of_lanes(Floats v) {
    float peak = v[0];
    _Pragma("omp simd reduction(max:peak)") for (int lane = 0; lane < LANES; lane++) peak = MAX(v[lane], peak);
    return peak;
}

INLINE Four fold_to_four(Floats v) {
    union { Floats whole; Four parts[LANES / 4]; } split = {v};
    Four sum = split.parts[0];
    UNROLL for (int part = 1; part < LANES / 4; part++) sum += split.parts[part];
    return sum;
}

INLINE float sum_of_lanes(Floats v) {
    Four sum = fold_to_four(v);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

// In each group of four lanes: the sum of that group in each of four vectors.
INLINE Floats sums_of_fours(const Floats v[4]) {
    Floats ab = SHUFFLE_FOURS(v[0], v[1], 0, 4, 1, 5) + SHUFFLE_FOURS(v[0], v[1], 2, 6, 3, 7);
    Floats cd = SHUFFLE_FOURS(v[2], v[3], 0, 4, 1, 5) + SHUFFLE_FOURS(v[2], v[3], 2, 6, 3, 7);
    return SHUFFLE_FOURS(ab, cd, 0, 1, 4, 5) + SHUFFLE_FOURS(ab, cd, 2, 3, 6, 7);
}

INLINE Four sums_of_four_vectors(const Floats v[4]) { return fold_to_four(sums_of_fours(v)); }

// A bfloat16 is the upper half of a float.
INLINE Floats from_bfloat16(const uint16_t *halves) {
#if defined(__AVX2__) && LANES == 8
    return (Floats)((Ints)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)halves)) << 16);
#else
    return (Floats)(__builtin_convertvector(*(const Halves *)halves, Ints) << 16);
#endif
}

// Adding this pushes a float's fraction out, and leaves the nearest integer in its lowest bits.
#define ROUNDER 12582912.f
#define ROUND(x) (((x) + ROUNDER) - ROUNDER)

// exp(x) for x up to 88, to float32's precision. x is clamped at -60 to avoid slow subnormal products.
INLINE Floats exponential(Floats x) {
    x = maximum(broadcast(-60), x);
    Floats exponent = x * 1.44269504f + ROUNDER, r = x - (exponent - ROUNDER) * 0.693147181f;
    Floats series = r * (r * (r * 0.00829031f + 0.04189793f) + 0.16667636f) + 0.49999150f;
    return (r * (r * series + 0.99999970f) + 1) * (Floats)(((Ints)exponent + 127) << 23);
}

// In each 16 bits: two unsigned bytes of `x` times two signed bytes of `weights`, summed.
INLINE Shorts byte_products(Ints x, Ints weights) {
#if defined(__AVX512BW__) && LANES == 16
    return (Shorts)_mm512_maddubs_epi16((__m512i)x, (__m512i)weights);
#elif defined(__AVX2__) && LANES == 8
    return (Shorts)_mm256_maddubs_epi16((__m256i)x, (__m256i)weights);
#else
    Shorts a = (Shorts)x, b = (Shorts)weights;
    return (a & 255) * (b << 8 >> 8) + (a >> 8 & 255) * (b >> 8);
#endif
}

// In each 32 bits: the sum of its halves.
INLINE Ints sum_of_halves(Shorts halves) {
#if defined(__AVX2__) && LANES == 8
    return (Ints)_mm256_madd_epi16((__m256i)halves, _mm256_set1_epi16(1));
#else
    return ((Ints)halves << 16 >> 16) + ((Ints)halves >> 16);
#endif
}
