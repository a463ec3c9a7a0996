// How long work tells its caller what it is doing.
#pragma once

#include <cstdint>
#include <string_view>

namespace mpiprof {

/// The base class ignores what it hears, so library users need not care.
class Progress {
public:
    virtual ~Progress() = default;

    /// May be called often and from any thread. `total` is 0 where it is not known.
    virtual void update(std::string_view /*activity*/, std::uint64_t /*done*/, std::uint64_t /*total*/) {}

    static Progress& silent() {
        static Progress ignoring;
        return ignoring;
    }
};

}  // namespace mpiprof
