// Reads records that a bad copy or a failed disk may have damaged. Damage costs only what that record holds:
// it never ends a command, and it becomes a warning.
#pragma once

#include <array>

#include "wrappers/rundir/record.hpp"

namespace mpiprof {

struct RecordKind {
    std::string_view name;                          ///< "process.*.txt"
    std::string_view loss;                          ///< ends the sentence "NAME is damaged, so ..."
    std::array<std::string_view, 3> required_keys;  ///< that every whole record has; may be fewer
};

/// The lines before the first damaged one; nothing where the file does not exist.
/// Where the record is not whole, `damage` gets a warning, unless it is null.
std::optional<Record> salvage_record(const std::filesystem::path& file, const RecordKind& kind,
                                     std::vector<Problem>* damage);

/// That warning, for a flaw that only the record's own reader can see. It names no rank, so that equal ones
/// can be grouped.
void note_damage(const RecordKind& kind, std::string cause, std::vector<Problem>* damage);

}  // namespace mpiprof
