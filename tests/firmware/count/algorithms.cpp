// Nearly all of its instructions are in inlined code of the standard library, or in a lambda there.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <numeric>

namespace app::dsp
{

std::array<uint32_t, 256> readings;

[[gnu::noipa]] uint32_t checksum()
{
    return std::accumulate(readings.begin(), readings.end(), 1u, [](uint32_t sum, uint32_t word) {
        return (sum << 5 | sum >> 27) ^ word; // in the lambda
    });
}

[[gnu::noipa]] uint32_t peak()
{
    return *std::max_element(readings.begin(), readings.end()); // calls the library
}

} // namespace app::dsp

int main()
{
    for (int round = 0; round < ROUNDS; round++)
        app::dsp::readings[round] = app::dsp::checksum();
    app::dsp::readings[0] = app::dsp::peak();
    _Exit(0);
}
