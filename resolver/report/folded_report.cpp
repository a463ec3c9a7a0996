// Folded stacks, for flame graph tools and speedscope: "main;solve;dot 1250" on each line.
#include <algorithm>

#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// The format has no quoting, so a semicolon in a name is spelled as printable spells other bytes.
std::string folded_frame(const Report& report, FunctionId function) {
    if (!function) return "[cut stacks]";
    std::string frame;
    for (const char c : printable(marked_name(report.symbols, function)))
        frame += c == ';' ? "\\x3b" : std::string{c};
    return frame;
}

}  // namespace

std::string folded_report(const Report& report) {
    std::string text;
    if (report.profile.shape == CostShape::arcs) {
        // Arcs never yield stacks: each function stands alone.
        for (const FunctionCost& row : report.summary.functions) {
            if (row.self > 0)
                text += folded_frame(report, row.function) + ' ' + std::to_string(row.self) + '\n';
        }
        return text;
    }
    std::vector<std::string> path;
    for (const TreeRow& row : report.summary.tree) {
        path.resize(row.depth);
        path.push_back(folded_frame(report, row.function));
        if (row.self > 0) text += join(path, ";") + ' ' + std::to_string(row.self) + '\n';
    }
    return text;
}

}  // namespace mpiprof
