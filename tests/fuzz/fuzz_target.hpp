// Makes a file a libFuzzer target: it includes this once, and defines mpiprof::fuzz.
#pragma once

#include <cstddef>
#include <cstdint>

#include "resolver/bytes/cursor.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// May refuse the input with MalformedInput or Error. Anything else is a finding.
void fuzz(Bytes input);

}  // namespace mpiprof

// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        mpiprof::fuzz(std::as_bytes(std::span{data, size}));
    } catch (const mpiprof::MalformedInput&) {
        return 0;
    } catch (const mpiprof::Error&) {
        return 0;
    }
    return 0;
}
