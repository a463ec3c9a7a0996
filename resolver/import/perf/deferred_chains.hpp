// With `--call-graph fp,defer` a sample has only the kernel's frames, and a cookie. The program's frames
// follow in a record of their own when the thread leaves the kernel, once for all samples that have that
// cookie.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "resolver/import/perf/sample.hpp"

namespace mpiprof::perf {

class DeferredChains {
public:
    /// Takes a sample that has got its callers, or never will. `event` is its place among the file's events.
    using Taker = std::function<void(const Sample& sample, std::size_t event)>;

    explicit DeferredChains(Taker take) : take_{std::move(take)} {}

    static bool is_deferred(const Sample& sample);

    /// For a sample that is deferred.
    void hold(const Sample& sample, std::size_t event);

    /// For a RecordType::deferred_callchain.
    void complete(const Record& record, const Attribute& layout);

    /// Hands out the samples that still wait.
    void finish();

private:
    struct Held {
        Sample sample;
        std::size_t event = 0;
        std::vector<std::byte> chain;  ///< without the cookie and its mark
    };

    /// One stay of a thread in the kernel.
    struct Stay {
        std::uint64_t cookie = 0;
        std::vector<Held> samples;
        std::optional<std::vector<std::byte>> callers;  ///< kept, since a sample may still follow them
    };

    Stay& stay_of(std::uint32_t thread, std::uint64_t cookie);
    void hand_out(Stay& stay);

    Taker take_;
    std::map<std::uint32_t, Stay> stays_;  ///< the last of each thread
};

}  // namespace mpiprof::perf
