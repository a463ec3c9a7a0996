#include "resolver/api/resolver.hpp"

#include "resolver/pipeline/build_report.hpp"
#include "resolver/symbols/file_symbolizer.hpp"
#include "resolver/symbols/names.hpp"

namespace mpiprof::api {
namespace {

SymbolSearch inner_search(const Search& search) {
    return {.debug_dirs = search.debug_dirs, .packages = search.packages, .sysroot = search.sysroot};
}

/// Error is not part of the interface, so its whole message goes into a standard exception.
template <class Work>
auto with_plain_errors(const Work& work) try {
    return work();
} catch (const Error& error) {
    throw std::runtime_error{format_problem(error.problem())};
}

std::vector<Frame> frames_at(const NamedPlace& place) {
    std::vector<Frame> frames;
    for (const SourceFrame& frame : place.frames) {
        frames.push_back({demangle(place.name_of(frame)), std::string{frame.place.file}, frame.place.line,
                          place.named_by == NamedBy::code_match});
    }
    return frames;
}

template <class Value>
Value known_or_empty(const Json& value) {
    return value.is_null() ? Value{} : value.get<Value>();
}

Costs costs_of(Report report) {
    Costs costs;
    if (const Json metrics = report.table("metrics").records(); !metrics.empty())
        costs = {metrics[0]["name"], metrics[0]["unit"], metrics[0]["total"]};
    for (const Json& row : report.table("functions").records()) {
        costs.functions.push_back({row["name"], row["module"], known_or_empty<std::string>(row["file"]),
                                   known_or_empty<std::uint32_t>(row["line"]), row["named_by"],
                                   row["verified"], row["self"]});
        if (!row["total"].is_null()) costs.functions.back().total = row["total"].get<std::int64_t>();
    }
    for (const Problem& warning : report.warnings()) costs.warnings.push_back(format_problem(warning));
    return costs;
}

}  // namespace

std::vector<std::vector<Frame>> symbolize(const std::string& file,
                                          const std::vector<std::uint64_t>& addresses, const Search& search) {
    return with_plain_errors([&] {
        const FileFinder finder{inner_search(search)};
        const Module module{.path = file, .build_id = ElfFile::open(file)->build_id()};
        FileSymbolizer symbolizer{finder.find(module, Reach::servers), inner_search(search)};
        std::vector<ElfAddress> typed;
        for (const std::uint64_t address : addresses) typed.push_back(ElfAddress{address});
        std::vector<std::vector<Frame>> answers;
        for (const NamedPlace& place : symbolizer.look_up(typed)) answers.push_back(frames_at(place));
        return answers;
    });
}

Costs read_costs(const std::vector<std::string>& inputs, const Search& search) {
    return with_plain_errors([&] { return costs_of(build_report({{inputs, inner_search(search)}})); });
}

}  // namespace mpiprof::api
