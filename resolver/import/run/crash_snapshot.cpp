// Chooses the crash record that explains the end of a rank, and turns its stack into locations.
#include <algorithm>

#include "resolver/import/kinds.hpp"
#include "resolver/import/recorded_loads.hpp"
#include "resolver/import/run/run_import.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// A rank may be a script with many processes. Its first crash counts, unless the rank's own status shows
/// that it did not end the rank; an exit counts only where its status became the rank's.
const CrashRecord* decisive_record(const std::vector<CrashRecord>& records,
                                   const std::optional<RankEnd>& end) {
    const auto first_that = [&](auto holds) -> const CrashRecord* {
        const auto found = std::ranges::find_if(records, holds, &CrashRecord::facts);
        return found != records.end() ? &*found : nullptr;
    };
    const auto is_crash = [&](const CrashFacts& facts) {
        const bool other_signal = end && end->signal && *end->signal != facts.number;
        return facts.ending == Ending::signal && !other_signal;
    };
    if (const CrashRecord* crash = first_that(is_crash)) return crash;
    return first_that([&](const CrashFacts& facts) {
        return facts.ending != Ending::exit || !end || end->exit_code == facts.number;
    });
}

LocationId locate_frame(const RecordedFrame& frame, const CrashRecord& crash,
                        std::span<const ProcessImage> images, Interner& tables) {
    const RuntimeAddress address =
        frame.is_return_address ? call_site(ReturnAddress{frame.address}) : RuntimeAddress{frame.address};
    if (!frame.path.starts_with('/') && frame.path != "[vdso]") return tables.unknown_location(address);
    Module module = module_for_mapping(frame.path, crash.facts.pid);
    if (module.kind == ModuleKind::anonymous) return tables.unknown_location(address);
    identify_module(module, images, crash.facts.pid);
    const FileOffset offset{frame.file_offset - (frame.address - value(address))};
    return tables.location({tables.module(std::move(module)), offset});
}

/// After a return from main, only libc and the program's entry are left on the stack.
bool returned_from_main(const CrashRecord& crash) {
    const auto outside_libc = std::ranges::count_if(crash.frames, [](const RecordedFrame& frame) {
        return !base_name(frame.path).starts_with("libc.so") && !base_name(frame.path).starts_with("libc-2");
    });
    return crash.facts.ending == Ending::exit && outside_libc <= 1;
}

}  // namespace

std::optional<Snapshot> read_crash(const RankFolder& folder, const RankRecords& rank, Interner& tables,
                                   std::vector<Problem>* damage) {
    const std::vector<CrashRecord> records = read_crash_records(folder, damage);
    const CrashRecord* const crash = decisive_record(records, rank.end);
    if (crash == nullptr) return std::nullopt;
    Snapshot snapshot{.kind = std::string{crash_snapshot}, .details = to_tally(crash->facts)};
    if (returned_from_main(*crash)) return snapshot;
    for (const RecordedFrame& frame : crash->frames)
        snapshot.stack.push_back(locate_frame(frame, *crash, rank.images, tables));
    return snapshot;
}

}  // namespace mpiprof
