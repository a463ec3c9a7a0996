// The part of the plan that steers the dynamic loader on each rank.
#pragma once

#include <string>
#include <vector>

#include "wrappers/rundir/record.hpp"

namespace mpiprof {

struct ForcedLibrary {
    std::string soname;
    std::string path;          ///< absolute
    std::string build_mark;    ///< of the file on the launching host
    bool from_folder = false;  ///< named by --lib-dir, not by --lib

    bool operator==(const ForcedLibrary&) const = default;
};

/// LD_LIBRARY_PATH or LD_PRELOAD.
struct CarriedList {
    std::vector<std::string> entries;      ///< the launching shell's, expanded
    std::vector<std::string> line_values;  ///< set by the launcher's line: a rank that got one keeps it

    bool operator==(const CarriedList&) const = default;
};

struct LoaderPlan {
    CarriedList library_path;
    CarriedList preload;
    std::vector<std::string> variables;  ///< NAME=VALUE, from --env
    std::vector<ForcedLibrary> forced;
    bool forward = true;
    bool audit = true;
    bool stop_before_main = false;

    bool operator==(const LoaderPlan&) const = default;
};

/// These leave out the variables, since records travel in arguments, which every user of a host can read.
void add_loader_plan(Record& record, const LoaderPlan& plan);
LoaderPlan read_loader_plan(const Record& record);

}  // namespace mpiprof
