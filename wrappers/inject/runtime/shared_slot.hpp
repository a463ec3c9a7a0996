// A value that all threads and signal handlers share, and for which none of them ever waits.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

namespace mpiprof {

/// For caches. While one thread writes, the others find nothing, and their own writes are dropped. A fork in
/// that moment costs the child the slot.
template <class Value>
class alignas(64) SharedSlot {
public:
    /// Nothing also where it was never written.
    std::optional<Value> read() const {
        const std::uint64_t version = version_.load(std::memory_order_acquire);
        if (version == 0 || version % 2 == 1) return std::nullopt;
        Words words;
        for (std::size_t i = 0; i < words.size(); ++i) words[i] = words_[i].load(std::memory_order_relaxed);
        std::atomic_thread_fence(std::memory_order_acquire);
        if (version_.load(std::memory_order_relaxed) != version) return std::nullopt;
        Value value;
        std::memcpy(static_cast<void*>(&value), words.data(), sizeof value);
        return value;
    }

    void write(const Value& value) {
        Words words{};
        std::memcpy(words.data(), &value, sizeof value);
        std::uint64_t version = version_.load(std::memory_order_relaxed);
        if (version % 2 == 1 || !version_.compare_exchange_strong(version, version + 1)) return;
        std::atomic_thread_fence(std::memory_order_release);
        for (std::size_t i = 0; i < words.size(); ++i) words_[i].store(words[i], std::memory_order_relaxed);
        version_.store(version + 2, std::memory_order_release);
    }

private:
    using Words = std::array<std::uint64_t, (sizeof(Value) + 7) / 8>;

    std::atomic<std::uint64_t> version_{};  ///< odd during a write
    std::array<std::atomic<std::uint64_t>, std::tuple_size_v<Words>> words_{};
};

}  // namespace mpiprof
