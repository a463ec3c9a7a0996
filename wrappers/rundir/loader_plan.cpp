#include "wrappers/rundir/loader_plan.hpp"

namespace mpiprof {
namespace {

void add_carried(Record& record, const std::string& key, const CarriedList& list) {
    record.add(key, list.entries);
    record.add(key + "_of_line", list.line_values);
}

CarriedList read_carried(const Record& record, const std::string& key) {
    return {record.texts(key), record.texts(key + "_of_line")};
}

/// The plan must fit one argument, also for a folder of a thousand libraries. So a folder is
/// named once, and a file's name only where it is not the soname.
void add_forced(Record& record, const std::vector<ForcedLibrary>& libraries) {
    std::vector<std::string> last_folder;
    for (const ForcedLibrary& library : libraries) {
        const std::filesystem::path path = library.path;
        const std::vector<std::string> folder{path.parent_path(), library.from_folder ? "whole" : ""};
        if (folder != last_folder) record.add("forced_in", last_folder = folder);
        record.add("f", {library.soname, library.build_mark,
                         path.filename() == library.soname ? "" : path.filename()});
    }
}

std::vector<ForcedLibrary> read_forced(const Record& record) {
    std::vector<ForcedLibrary> libraries;
    RecordLine folder;
    for (const RecordLine& line : record.lines) {
        if (line.key == "forced_in") folder = line;
        if (line.key != "f") continue;
        libraries.push_back(
            {.soname = line.text(0),
             .path = std::filesystem::path{folder.text(0)} / line.text(line.text(2).empty() ? 0 : 2),
             .build_mark = line.text(1),
             .from_folder = !folder.text(1).empty()});
    }
    return libraries;
}

}  // namespace

void add_loader_plan(Record& record, const LoaderPlan& plan) {
    add_carried(record, "library_path", plan.library_path);
    add_carried(record, "preload", plan.preload);
    add_forced(record, plan.forced);
    if (!plan.forward) record.add("no_forward", {});
    if (!plan.audit) record.add("no_audit", {});
    if (plan.stop_before_main) record.add("stop_before_main", {});
}

LoaderPlan read_loader_plan(const Record& record) {
    return {.library_path = read_carried(record, "library_path"),
            .preload = read_carried(record, "preload"),
            .forced = read_forced(record),
            .forward = record.find("no_forward") == nullptr,
            .audit = record.find("no_audit") == nullptr,
            .stop_before_main = record.find("stop_before_main") != nullptr};
}

}  // namespace mpiprof
