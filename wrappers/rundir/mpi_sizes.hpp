// How the sizes of messages are counted: the classes of their histogram, and which ones are small.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>

namespace mpiprof {

/// The first class has the empty messages, and the next those up to 8 bytes. Each further one reaches four
/// times as far, and the last has no end.
inline constexpr std::size_t size_classes = 16;

constexpr std::size_t size_class(std::int64_t bytes) {
    if (bytes <= 0) return 0;
    const auto bits = static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(bytes - 1)));
    return std::clamp<std::size_t>(bits / 2, 1, size_classes - 1);
}

constexpr std::int64_t largest_of_size_class(std::size_t number) {
    return number == 0 ? 0 : std::int64_t{2} << (2 * number);
}

/// Up to this size, a message costs about as much as an empty one.
inline constexpr std::int64_t largest_small_message = 512;

/// No network needs longer for a small message, so a longer call has waited for something else.
inline constexpr std::int64_t longest_small_call_ns = 200'000;

/// The data that the calls of one site have moved. A collective counts as one message, of the larger of what
/// it sent and received.
struct MpiTraffic {
    std::int64_t bytes_sent = 0;
    std::int64_t bytes_received = 0;
    std::int64_t small_ns = 0;                       ///< in short calls whose messages were all small
    std::array<std::int64_t, size_classes> sizes{};  ///< the messages in each class

    std::int64_t messages() const { return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0}); }

    MpiTraffic& operator+=(const MpiTraffic& more) {
        bytes_sent += more.bytes_sent;
        bytes_received += more.bytes_received;
        small_ns += more.small_ns;
        std::ranges::transform(sizes, more.sizes, sizes.begin(), std::plus{});
        return *this;
    }
    bool operator==(const MpiTraffic&) const = default;
};

}  // namespace mpiprof
