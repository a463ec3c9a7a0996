#include "wrappers/rundir/spawn_record.hpp"

#include "wrappers/rundir/record_damage.hpp"

namespace mpiprof {

std::vector<UnreachedChildren> read_unreached_children(const std::filesystem::path& rank_folder) {
    std::vector<UnreachedChildren> unreached;
    std::error_code no_folder;
    for (const auto& entry : std::filesystem::directory_iterator{rank_folder, no_folder}) {
        if (!entry.path().filename().native().starts_with("spawn.")) continue;
        const Record record = read_record(entry.path()).value_or(Record{});
        for (const RecordLine& line : record.lines) {
            if (line.key == "unreached")
                unreached.push_back({line.text(0), line.number<RankNumber>(1).value_or(0), line.text(2)});
        }
    }
    return unreached;
}

std::optional<RankNumber> read_parent(const std::filesystem::path& rank_folder) {
    const std::optional<Record> record = salvage_record(rank_folder / "parent.txt", {}, nullptr);
    return record ? record->number<RankNumber>("rank") : std::nullopt;
}

void write_parent(const std::filesystem::path& rank_folder, RankNumber parent) {
    Record record;
    record.add_number("rank", parent);
    write_record(rank_folder / "parent.txt", record);
}

}  // namespace mpiprof
