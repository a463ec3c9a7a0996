// RUN/cache/resolved: a run's measurements and names, kept so that they outlive the binaries.
//
// The file is the line "mpiprof cache VERSION", the content as resolver/model/encoding.hpp writes it, and a
// checksum. It may hold a user's only copy of the names. So every released version stays readable, and a
// cache of a newer version is never replaced.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "resolver/import/page_return.hpp"
#include "resolver/import/recording.hpp"
#include "resolver/model/encoding.hpp"
#include "resolver/model/symbols.hpp"

namespace mpiprof {

/// Raise it when any struct inside CachedRun changes, and add a reader of the released layout to
/// old_caches.cpp.
inline constexpr unsigned cache_version = 2;

/// What the cached stacks were made from, and what was wrong with them.
struct CacheOrigin {
    RunFingerprint fingerprint;
    std::vector<std::uint8_t>
        unwinding_files;  ///< for each module, a bit for each kind of file that was at hand
    std::vector<Problem> stack_warnings;
};

/// In the order of the file. Each rank's costs follow.
struct CachedRun {
    CacheOrigin origin;
    Profile profile;
    std::optional<LoadedLibraries> libraries;  ///< version 1 lacks them, and all else that has no addresses
    Symbols symbols;
};

/// 0 where the run has no cache.
unsigned stored_cache_version(const std::string& run);

/// Nothing where there is no cache, or one that is damaged or of a newer version.
std::optional<CachedRun> read_run_cache(const std::string& run);

/// Replaces the cache by a rename. Does nothing where that is not possible: a cache is never worth an error.
void write_run_cache(const std::string& run, const CacheOrigin& origin, const Measurements& measured,
                     const Symbols& symbols);

/// Reads a whole file, apart from its checksum. Throws MalformedInput.
CachedRun decode_run_cache(Bytes content, PageReturn pages = {});

/// Reads all of version 1 but the costs, whose layout is today's.
CachedRun decode_version_1(Decoder& decoder);

}  // namespace mpiprof
