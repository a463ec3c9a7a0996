// Build-ids as profiles record them. perf has room for 20 bytes: it cuts longer ids, and old versions pad
// shorter.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

/// Whether a file whose build-id is `actual` is the one that was recorded. Never for an empty id.
bool same_build_id(std::string_view recorded, std::string_view actual);

/// The ids under which the file may be filed: as recorded, and without what may be padding.
/// None for text that is no build-id, so that each is safe in a path or a URL.
std::vector<std::string> build_id_spellings(std::string_view recorded);

/// ".build-id/9f/2c41...", for one of those spellings.
std::string build_id_path(std::string_view build_id);

}  // namespace mpiprof
