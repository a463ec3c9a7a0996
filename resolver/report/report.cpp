#include "resolver/report/report.hpp"

#include <algorithm>
#include <utility>

#include "wrappers/message/words.hpp"

namespace mpiprof {

void Report::add_further_sections() {
    if (further_sections)
        std::ranges::move(std::exchange(further_sections, {})(), std::back_inserter(sections));
}

std::vector<const Finding*> Report::findings() const {
    std::vector<const Finding*> all;
    for (const Section& section : sections) {
        for (const Finding& finding : section.findings) all.push_back(&finding);
    }
    std::ranges::stable_sort(all, std::greater{}, [](const Finding* finding) {
        return std::pair{finding->is_failure, finding->lost_ns};
    });
    return all;
}

std::vector<Problem> Report::warnings() const {
    std::vector<Problem> all;
    for (const Section& section : sections)
        all.insert(all.end(), section.warnings.begin(), section.warnings.end());
    return all;
}

std::vector<Problem> Report::other_warnings() const {
    std::vector<Problem> others = warnings();
    for (const Finding* finding : findings()) std::erase(others, finding->problem);
    return others;
}

std::vector<const DataTable*> Report::tables() const {
    std::vector<const DataTable*> all;
    for (const Section& section : sections) {
        for (const Block& block : section.blocks) {
            const auto* const table = std::get_if<DataTable>(&block);
            if (table != nullptr && !table->key.empty()) all.push_back(table);
        }
    }
    return all;
}

const DataTable& Report::table(std::string_view key) {
    std::vector<std::string> keys;
    for (const DataTable* one : tables()) {
        if (key.empty() ? one->is_main : one->key == key) return *one;
        keys.push_back(one->key);
    }
    if (!further_sections) {
        throw usage_error(
            "this report has no table called " + shell_quote(key),
            "--table takes one of: " + join(keys, ", ") + "\n--by=line, --by=thread and --tree each add one");
    }
    add_further_sections();
    return table(key);
}

}  // namespace mpiprof
