#include "wrappers/rundir/spawn_record.hpp"

#include "wrappers/rundir/record.hpp"

namespace mpiprof {

std::vector<UnreachedChildren> read_unreached_children(const RankFolder& folder) {
    std::vector<UnreachedChildren> unreached;
    for (const std::filesystem::path& file : folder.files("spawn.")) {
        const Record record = read_record(file).value_or(Record{});
        for (const RecordLine& line : record.lines) {
            if (line.key == "unreached")
                unreached.push_back({line.text(0), line.number<RankNumber>(1).value_or(0), line.text(2)});
        }
    }
    return unreached;
}

std::optional<RankNumber> read_parent(const RankFolder& folder) {
    const std::optional<Record> record = salvage_rank_record(folder, {.name = "parent.txt"}, nullptr);
    return record ? record->number<RankNumber>("rank") : std::nullopt;
}

void write_parent(const std::filesystem::path& rank_folder, RankNumber parent) {
    Record record;
    record.add_number("rank", parent);
    write_record(rank_folder / "parent.txt", record);
}

}  // namespace mpiprof
