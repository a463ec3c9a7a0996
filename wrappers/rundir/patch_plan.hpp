// What the user wants patched, and the plan for one module that comes of it. The launcher plans for the files
// that it knows, in RUN/patches.txt. For any other file, mpiprof-rank asks `mpiprof --plan-patches`.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "wrappers/rundir/patch_code.hpp"
#include "wrappers/rundir/record.hpp"

namespace mpiprof {

struct WishedLoop {
    std::string mark;  ///< of its module, as ElfView::build_mark gives it
    std::string key;   ///< by which a report finds the loop again
    std::uint64_t header = 0;
    std::vector<std::int64_t> bounds;  ///< the beginning and the end of each piece of its code
};

struct PatchWishes {
    std::vector<std::string> probes;  ///< NAME or NAME@LIBRARY, where both may be globs
    std::vector<WishedLoop> loops;

    // As in the resolver's SymbolSearch, with absolute paths.
    std::vector<std::string> debug_dirs;
    std::vector<std::string> packages;
    std::vector<std::string> match_with;
    bool match = true;

    bool empty() const { return probes.empty() && loops.empty(); }
};

void add_wishes(Record& record, const PatchWishes& wishes);
PatchWishes read_wishes(const Record& record);

/// See patch_code.hpp.
struct Patch {
    std::uint64_t address = 0;
    std::string original;
    std::string replacement;
    std::string code;
    std::vector<Fixup> fixups;
};

struct PlannedProbe {
    std::string name;         ///< empty for one that mpiprof needs itself
    std::string source_file;  ///< of a static function, where known
    bool is_code_match = false;
    std::uint32_t inlined_copies = 0;
    std::string remark;  ///< why it has no patch, or why its calls are not timed
    std::optional<Patch> patch;
};

struct PlannedLoop {
    std::string key;
    std::string refusal;                                  ///< where it has no patch
    std::array<std::string, loop_variant_count> reasons;  ///< for each variant that is missing
    std::optional<Patch> patch;
};

struct ModulePlan {
    std::string mark;
    std::string path;
    std::vector<PlannedProbe> probes;
    std::vector<PlannedLoop> loops;
    std::vector<std::string> fulfilled;   ///< the wishes for probes that fit some function
    std::vector<std::string> near_names;  ///< for the others
};

void add_plan(Record& record, const ModulePlan& plan);

/// A plan that is cut short or damaged is left out.
std::vector<ModulePlan> read_plans(const Record& record);

std::filesystem::path patch_plans_path(const std::filesystem::path& run);

/// The few of `names` that a wish for a probe may have meant.
std::vector<std::string> names_near(std::string_view wish, std::vector<std::string> names);

/// One for each wish that fits no function of these modules.
std::vector<Problem> unfulfilled_wishes(const PatchWishes& wishes, std::span<const ModulePlan> plans);

/// The word that makes mpiprof serve plans on the socket whose number follows. For each file it
/// gets a record with the wishes and the `path`, and answers with the plan. A record ends with a line `end`.
inline constexpr const char* planner_word = "--plan-patches";

/// Both return false or nothing where the other side has gone.
bool send_record(int socket, Record record);
std::optional<Record> receive_record(int socket);

}  // namespace mpiprof
