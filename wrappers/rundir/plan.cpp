#include "wrappers/rundir/plan.hpp"

#include <algorithm>
#include <string_view>

#include "wrappers/rundir/base64.hpp"
#include "wrappers/rundir/record.hpp"

namespace mpiprof {
namespace {

// The word is this prefix and a record in base64.
constexpr std::string_view plan_prefix = "plan-" MPIPROF_VERSION "_";

void add_tool_plan(Record& record, const ToolPlan& tool) {
    record.add_text("tool", tool.name);
    record.add("tool_arguments", tool.arguments);
    if (tool.frequency) record.add_number("frequency", *tool.frequency);
    if (tool.call_graph) record.add_number("call_graph", static_cast<int>(*tool.call_graph));
    if (tool.stack_size) record.add_number("stack_size", *tool.stack_size);
    record.add("events", tool.events);
    record.add_number("max_size", tool.max_size);
    record.add("debug_dirs", tool.debug_dirs);
    if (tool.mpi_timing) record.add("mpi_timing", {});
    if (tool.start_paused) record.add("start_paused", {});
    if (tool.obeys_pauses) record.add("obeys_pauses", {});
}

ToolPlan read_tool_plan(const Record& record) {
    ToolPlan tool{.name = record.text("tool"),
                  .arguments = record.texts("tool_arguments"),
                  .frequency = record.number<std::uint32_t>("frequency"),
                  .stack_size = record.number<std::uint32_t>("stack_size"),
                  .events = record.texts("events"),
                  .debug_dirs = record.texts("debug_dirs"),
                  .mpi_timing = record.find("mpi_timing") != nullptr,
                  .start_paused = record.find("start_paused") != nullptr,
                  .obeys_pauses = record.find("obeys_pauses") != nullptr};
    if (const auto kind = record.number<int>("call_graph")) tool.call_graph = static_cast<CallGraph>(*kind);
    tool.max_size = record.number<std::uint64_t>("max_size").value_or(tool.max_size);
    return tool;
}

Error unreadable_plan(std::string_view word) {
    if (word.starts_with("plan-") && !word.starts_with(plan_prefix)) {
        return Error{{.what = "the mpiprof on this node is version " MPIPROF_VERSION
                              ", and another version started the job",
                      .remedy = "install the same version everywhere, or name it with --remote-prefix=DIR"}};
    }
    return Error{{.what = "mpiprof-rank was started without complete settings",
                  .remedy = "to start it from your own launcher, use: mpiprof exec -o DIR PROGRAM"}};
}

constexpr std::string_view escape_prefix = "mpiprof-literal/";

bool is_read_by_launcher(std::string_view word) {
    if (!word.starts_with('-')) return word == ":";
    word.remove_prefix(std::min(word.find_first_not_of('-'), word.size()));
    return word.ends_with("mca") || word == "am" || word == "tune" || word == "personality";
}

}  // namespace

std::string encode_record(Record record) {
    record.add("end", {});
    return std::string{plan_prefix} + to_base64(format_record(record));
}

Record decode_record(std::string_view word) {
    if (!word.starts_with(plan_prefix)) throw unreadable_plan(word);
    Record record = parse_record(from_base64(word.substr(plan_prefix.size())));
    if (record.find("end") == nullptr) throw unreadable_plan(word);
    return record;
}

std::string encode_plan(const Plan& plan) {
    Record record;
    record.add_text("run_directory", plan.run_directory);
    record.add_text("run_id", plan.run_id);
    if (plan.launched) record.add("launched", {});
    record.add("rank_variables", plan.rank_variables);
    record.add("installed_at", plan.installed_at);
    record.add_text("sealed", plan.sealed.bytes);
    record.add_text("key_variable", plan.sealed.key_variable);
    record.add_text("ranks", plan.ranks.text());
    if (plan.has_hang_timeout) record.add("hang_timeout", {});
    add_tool_plan(record, plan.tool);
    add_loader_plan(record, plan.loader);
    add_wishes(record, plan.patches);
    return encode_record(std::move(record));
}

Plan decode_plan(std::string_view word) {
    const Record record = decode_record(word);
    const std::string ranks = record.text("ranks");
    return {.run_directory = record.text("run_directory"),
            .run_id = record.text("run_id"),
            .launched = record.find("launched") != nullptr,
            .rank_variables = record.texts("rank_variables"),
            .installed_at = record.texts("installed_at"),
            .ranks = ranks.empty() ? RankSelection{} : RankSelection::parse(ranks),
            .has_hang_timeout = record.find("hang_timeout") != nullptr,
            .tool = read_tool_plan(record),
            .loader = read_loader_plan(record),
            .sealed = {record.text("sealed"), record.text("key_variable")},
            .patches = read_wishes(record)};
}

std::string escape_argument(std::string word) {
    if (is_read_by_launcher(word) || word.starts_with(escape_prefix)) word.insert(0, escape_prefix);
    return word;
}

std::string unescape_argument(std::string word) {
    if (word.starts_with(escape_prefix)) word.erase(0, escape_prefix.size());
    return word;
}

}  // namespace mpiprof
