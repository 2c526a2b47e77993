/*
 * The functions in the tables of rp2040.S. The arithmetic is libgcc's, and the rest is short
 * rather than fast or exact: some ten digits, of finite arguments in the ranges that the SDK uses.
 */

#include <stdint.h>

#define PI 3.14159265358979323846
#define LN2 0.69314718055994530942

enum { EXPONENT_BIAS = 1023, FRACTION_BITS = 52, TERMS = 9 };

typedef union {
    double value;
    uint64_t bits;
} Double;

typedef union {
    float values[2];
    uint64_t bits;
} Floats;

uint32_t rom_popcount(uint32_t word)
{
    return __builtin_popcount(word);
}

uint32_t rom_clz(uint32_t word)
{
    return word ? __builtin_clz(word) : 32;
}

uint32_t rom_ctz(uint32_t word)
{
    return rom_popcount(~word & (word - 1));
}

uint32_t rom_reverse(uint32_t word)
{
    uint32_t reversed = 0;
    for (unsigned i = 0; i < 32; i++)
        reversed = reversed << 1 | (word >> i & 1);
    return reversed;
}

uint8_t *rom_memset(uint8_t *to, uint8_t byte, uint32_t size)
{
    while (size--)
        to[size] = byte;
    return to;
}

uint8_t *rom_memcpy(uint8_t *to, const uint8_t *from, uint32_t size)
{
    for (uint32_t i = 0; i < size; i++)
        to[i] = from[i];
    return to;
}

static double power_of_two(int exponent)
{
    return (Double){ .bits = (uint64_t)(exponent + EXPONENT_BIAS) << FRACTION_BITS }.value;
}

static int exponent_of(double x)
{
    return (int)((Double){ x }.bits >> FRACTION_BITS & 0x7FF) - EXPONENT_BIAS;
}

double double_add(double x, double y)
{
    return x + y;
}

double double_sub(double x, double y)
{
    return x - y;
}

double double_mul(double x, double y)
{
    return x * y;
}

double double_div(double x, double y)
{
    return x / y;
}

int double_cmp(double x, double y)
{
    return (x > y) - (x < y);
}

int64_t double_to_fix64(double x, int bits)
{
    x *= power_of_two(bits);
    if (exponent_of(x) >= 63)
        return x < 0 ? INT64_MIN : INT64_MAX;
    int64_t whole = (int64_t)x;
    return whole - (x < 0 && (double)whole > x);
}

uint64_t double_to_ufix64(double x, int bits)
{
    x *= power_of_two(bits);
    if (x < 0)
        return 0;
    return exponent_of(x) >= 64 ? UINT64_MAX : (uint64_t)x;
}

int32_t double_to_fix(double x, int bits)
{
    int64_t whole = double_to_fix64(x, bits);
    if (whole == (int32_t)whole)
        return (int32_t)whole;
    return whole < 0 ? INT32_MIN : INT32_MAX;
}

uint32_t double_to_ufix(double x, int bits)
{
    uint64_t whole = double_to_ufix64(x, bits);
    return whole > UINT32_MAX ? UINT32_MAX : whole;
}

double double_sqrt(double x)
{
    double root = power_of_two(exponent_of(x) / 2);
    for (int i = 0; i < 5; i++)
        root = (root + x / root) * 0.5;
    return x > 0 ? root : 0;
}

double double_sin(double x)
{
    int half_turns = double_to_fix(x / PI + 0.5, 0);
    x -= half_turns * PI;
    double sum = 1;
    for (int n = 2 * TERMS; n > 2; n -= 2)
        sum = 1 - sum * x * x / ((n - 1) * (n - 2));
    return half_turns & 1 ? -x * sum : x * sum;
}

double double_cos(double x)
{
    return double_sin(x + PI / 2);
}

double double_tan(double x)
{
    return double_sin(x) / double_cos(x);
}

double double_exp(double x)
{
    int twos = double_to_fix(x / LN2 + 0.5, 0);
    x -= twos * LN2;
    double sum = 1;
    for (int n = TERMS; n > 0; n--)
        sum = 1 + sum * x / n;
    return sum * power_of_two(twos);
}

/* The series of atanh if `square` is x * x, and of atan if it is the negative. */
static double odd_series(double x, double square)
{
    double sum = 0;
    for (int n = 2 * TERMS + 1; n > 0; n -= 2)
        sum = 1.0 / n + square * sum;
    return x * sum;
}

double double_ln(double x)
{
    int twos = exponent_of(x);
    double mantissa = x * power_of_two(-twos), ratio = (mantissa - 1) / (mantissa + 1);
    return twos * LN2 + 2 * odd_series(ratio, ratio * ratio);
}

double double_atan2(double y, double x)
{
    if (y == 0)
        return x < 0 ? PI : 0;
    /* Each step halves the angle. */
    for (int i = 0; i < 3; i++)
        x += double_sqrt(x * x + y * y);
    double tangent = y / x;
    return 8 * odd_series(tangent, -tangent * tangent);
}

double float_to_double(float x)
{
    return x;
}

float double_to_float(double x)
{
    return (float)x;
}

/* The SDK's sincosf takes the cosine from r1. */
uint64_t float_sincos(float x)
{
    return (Floats){ { (float)double_sin(x), (float)double_cos(x) } }.bits;
}

uint64_t float_sin(float x) __attribute__((alias("float_sincos")));

int float_cmp(float x, float y)
{
    return double_cmp(x, y);
}

#define UNARY(name)                     \
    float float_##name(float x)         \
    {                                   \
        return (float)double_##name(x); \
    }
#define BINARY(name)                       \
    float float_##name(float x, float y)   \
    {                                      \
        return (float)double_##name(x, y); \
    }

UNARY(sqrt)
UNARY(cos)
UNARY(tan)
UNARY(exp)
UNARY(ln)
BINARY(add)
BINARY(sub)
BINARY(mul)
BINARY(div)
BINARY(atan2)

#define CONVERSIONS(Integer, integer, fixed)        \
    Integer double_to_##integer(double x)           \
    {                                               \
        return double_to_##fixed(x, 0);             \
    }                                               \
    Integer float_to_##integer(float x)             \
    {                                               \
        return double_to_##fixed(x, 0);             \
    }                                               \
    Integer float_to_##fixed(float x, int bits)     \
    {                                               \
        return double_to_##fixed(x, bits);          \
    }                                               \
    double double_from_##integer(Integer n)         \
    {                                               \
        return (double)n;                           \
    }                                               \
    double double_from_##fixed(Integer n, int bits) \
    {                                               \
        return (double)n * power_of_two(-bits);     \
    }                                               \
    float float_from_##integer(Integer n)           \
    {                                               \
        return (float)double_from_##integer(n);     \
    }                                               \
    float float_from_##fixed(Integer n, int bits)   \
    {                                               \
        return (float)double_from_##fixed(n, bits); \
    }

CONVERSIONS(int32_t, int, fix)
CONVERSIONS(uint32_t, uint, ufix)
CONVERSIONS(int64_t, int64, fix64)
CONVERSIONS(uint64_t, uint64, ufix64)
