#include "resolver/report/tool_json.hpp"

namespace mpiprof {
namespace {

Json named_frames_json(const std::vector<NamedFrame>& frames) {
    Json list = Json::array();
    for (const auto& [function, module, file, line] : frames) {
        list.push_back({{"name", or_null(function)},
                        {"module", or_null(module)},
                        {"file", or_null(file)},
                        {"line", line != 0 ? Json(line) : Json()}});
    }
    return list;
}

Json memory_errors_json(const std::vector<MemoryError>& errors) {
    Json list = Json::array();
    for (const MemoryError& error : errors) {
        list.push_back({{"kind", error.kind},
                        {"what", error.what},
                        {"ranks", error.ranks},
                        {"count", error.count},
                        {"leaked_bytes", error.leaked_bytes},
                        {"inside_mpi", error.inside_mpi},
                        {"frames", named_frames_json(error.frames)},
                        {"origin", or_null(error.origin)},
                        {"origin_frames", named_frames_json(error.origin_frames)}});
    }
    return list;
}

Json traces_json(const std::vector<TracedRank>& traces) {
    Json list = Json::array();
    for (const TracedRank& trace : traces) {
        Json calls = Json::array();
        for (const auto& [name, tally] : trace.calls) {
            calls.push_back({{"name", name},
                             {"calls", tally.calls},
                             {"errors", tally.errors},
                             {"wall_ns", tally.wall_ns}});
        }
        list.push_back({{"rank", trace.rank},
                        {"calls", calls},
                        {"signal", or_null(trace.fatal_signal)},
                        {"last_calls", trace.last_calls}});
    }
    return list;
}

}  // namespace

void add_tool_results(Json& document, const ToolResults& results) {
    if (results.memory_errors) document["memory_errors"] = memory_errors_json(*results.memory_errors);
    if (results.traces) document["system_calls"] = traces_json(*results.traces);
}

}  // namespace mpiprof
