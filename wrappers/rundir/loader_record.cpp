#include "wrappers/rundir/loader_record.hpp"

#include "wrappers/rundir/record.hpp"

namespace mpiprof {
namespace {

constexpr RecordKind loader_kind{
    "loader.txt", "a wrong library may go unnoticed or unexplained", {"added_preloads"}};
constexpr RecordKind expected_kind{
    "expected.txt", "the libraries are not compared with those of the launching shell", {"program"}};

void add_copies(Record& record, const std::string& key, const std::vector<LibraryCopy>& copies) {
    for (const LibraryCopy& copy : copies)
        record.add(key, {copy.name, copy.path, copy.build_mark, std::to_string(copy.size)});
}

LibraryCopy parse_copy(const RecordLine& line) {
    return {line.text(0), line.text(1), line.text(2), line.number<std::uint64_t>(3).value_or(0)};
}

}  // namespace

bool LibraryCopy::is_like(const Load& load) const {
    const bool same_build = load.build_id.empty()
                                ? parse_integer<std::uint64_t>(build_mark, 16) == load.code_hash
                                : load.build_id.starts_with(build_mark);
    return !path.empty() && same_build && size == load.file_size;
}

LoaderRecord read_loader_record(const RankFolder& folder, std::vector<Problem>* damage) {
    const Record record = salvage_rank_record(folder, loader_kind, damage).value_or(Record{});
    LoaderRecord loader{.forwarded = record.find("no_forward") == nullptr,
                        .audited = record.find("no_audit") == nullptr,
                        .own_library_path = record.text("own_library_path"),
                        .library_path = record.text("library_path"),
                        .user_folders = record.texts("user_folders"),
                        .missing_folders = record.texts("missing_folders"),
                        .added_preloads = record.texts("added_preloads")};
    for (const RecordLine& line : record.lines) {
        if (line.key == "passed_over") loader.passed_over.push_back(parse_copy(line));
        if (line.key == "without_forwarding") loader.without_forwarding.push_back(parse_copy(line));
        if (line.key == "forcing" && !line.fields.empty()) {
            loader.forcing.push_back({line.fields.front(), {line.fields.begin() + 1, line.fields.end()}});
        }
    }
    return loader;
}

void write_loader_record(const std::filesystem::path& rank_folder, const LoaderRecord& loader) {
    Record record;
    for (const ForcingRequest& request : loader.forcing) {
        std::vector<std::string> fields{request.path};
        fields.insert(fields.end(), request.sonames.begin(), request.sonames.end());
        record.add("forcing", std::move(fields));
    }
    if (!loader.forwarded) record.add("no_forward", {});
    if (!loader.audited) record.add("no_audit", {});
    record.add_text("own_library_path", loader.own_library_path);
    record.add_text("library_path", loader.library_path);
    record.add("user_folders", loader.user_folders);
    record.add("missing_folders", loader.missing_folders);
    record.add("added_preloads", loader.added_preloads);
    add_copies(record, "passed_over", loader.passed_over);
    add_copies(record, "without_forwarding", loader.without_forwarding);
    write_record(rank_folder / loader_kind.name, record);
}

std::vector<ExpectedLibraries> read_expected_libraries(const std::filesystem::path& run,
                                                       std::vector<Problem>* damage) {
    std::vector<ExpectedLibraries> programs;
    std::error_code absent;
    // It is empty where the launching host has none of the programs.
    if (std::filesystem::is_empty(run / expected_kind.name, absent)) return programs;
    const Record record = salvage_record(run / expected_kind.name, expected_kind, damage).value_or(Record{});
    for (const RecordLine& line : record.lines) {
        if (line.key == "program") programs.push_back({.program = line.text(0)});
        if (line.key == "library" && !programs.empty()) programs.back().libraries.push_back(parse_copy(line));
    }
    return programs;
}

void write_expected_libraries(const std::filesystem::path& run,
                              const std::vector<ExpectedLibraries>& programs) {
    Record record;
    for (const ExpectedLibraries& expected : programs) {
        record.add_text("program", expected.program);
        add_copies(record, "library", expected.libraries);
    }
    write_record(run / expected_kind.name, record);
}

}  // namespace mpiprof
