// RUN/cache/resolved: a run's stacks and names, kept so that they outlive the binaries.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "resolver/bytes/cursor.hpp"
#include "resolver/import/page_return.hpp"
#include "resolver/model/symbols.hpp"

namespace mpiprof {

/// The state of a run's measurements. Times are no part of it, since copying a run changes them.
struct RunFingerprint {
    std::uint64_t size = 0;  ///< of all files
    std::uint32_t hash = 0;  ///< of their names and sizes

    bool operator==(const RunFingerprint&) const = default;
};

/// One for each of these ranks' folders.
std::vector<RunFingerprint> fingerprint_ranks(const std::string& run, std::span<const RankNumber> ranks,
                                              unsigned jobs);

RunFingerprint fingerprint_run(const std::string& run, std::span<const RankNumber> ranks,
                               std::span<const RunFingerprint> of_ranks);

struct CachedRun {
    RunFingerprint fingerprint;
    std::vector<std::uint8_t>
        unwinding_files;  ///< for each module, a bit for each kind of file that was at hand
    ResolvedProfile resolved;
};

/// Nothing where there is no cache, or one that is damaged or of another version.
std::optional<CachedRun> read_run_cache(const std::string& run);

/// What lies between the file's magic number and its checksum. Throws MalformedInput.
CachedRun decode_run_cache(Bytes body, PageReturn pages = {});

/// Replaces the cache by a rename. Does nothing where that is not possible: a cache is never worth an error.
void write_run_cache(const std::string& run, const CachedRun& content);

}  // namespace mpiprof
