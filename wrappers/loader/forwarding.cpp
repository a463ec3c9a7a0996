#include <algorithm>
#include <optional>

#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

std::vector<std::string> split_at_colons_and(char separator, std::string value) {
    if (value.empty()) return {};
    std::ranges::replace(value, separator, ':');
    const std::vector<std::string_view> pieces = split(value, ':');
    return {pieces.begin(), pieces.end()};
}

/// The value that the launcher's line gave to this rank. The launcher may have added to it.
std::optional<std::string> value_from_line(const CarriedList& list, const std::string& own) {
    for (const std::string& value : list.line_values) {
        if (value.empty() || (':' + own + ':').find(':' + value + ':') != std::string::npos) return value;
    }
    return std::nullopt;
}

std::optional<std::string> value_from_option(const LoaderPlan& plan, const std::string& name) {
    std::optional<std::string> value;
    for (const std::string& variable : plan.variables) {
        if (variable.starts_with(name + '=')) value = variable.substr(name.size() + 1);
    }
    return value;
}

std::vector<std::string> without(std::vector<std::string> entries, const std::vector<std::string>& unwanted) {
    std::erase_if(entries, [&](const std::string& entry) { return std::ranges::count(unwanted, entry) > 0; });
    return entries;
}

void put_first(Environment& environment, std::string_view name, std::vector<std::string> entries,
               const std::vector<std::string>& own) {
    if (entries.empty()) return;
    for (std::string& entry : without(own, entries)) entries.push_back(std::move(entry));
    environment.set(name, join(entries, ":"));
}

void forward_library_path(const LoaderPlan& plan, Environment& environment, LoaderRecord& record) {
    const std::string name = "LD_LIBRARY_PATH";
    record.own_library_path = environment.get(name).value_or("");
    std::optional<std::string> chosen = value_from_option(plan, name);
    if (chosen) {
        record.own_library_path = *chosen;
    } else {
        chosen = value_from_line(plan.library_path, record.own_library_path);
    }
    record.user_folders = chosen ? split_library_path(*chosen) : plan.library_path.entries;
    if (plan.forward && !chosen) {
        put_first(environment, name, plan.library_path.entries, split_library_path(record.own_library_path));
    }
    for (const std::string& folder : record.user_folders) {
        std::error_code ignored;
        if (folder.starts_with('/') && !std::filesystem::exists(folder, ignored))
            record.missing_folders.push_back(folder);
    }
}

void forward_preload(const LoaderPlan& plan, Environment& environment, LoaderRecord& record) {
    const std::string name = "LD_PRELOAD";
    const std::string own = environment.get(name).value_or("");
    if (!plan.forward || value_from_option(plan, name) || value_from_line(plan.preload, own)) return;
    record.added_preloads = without(plan.preload.entries, split_preload(own));
    // The shell's unexpanded spelling is the same library once more, or an error message from the loader.
    std::vector<std::string> kept = split_preload(own);
    std::erase_if(kept, [&](const std::string& entry) {
        const auto is_expanded_form = [&](const std::string& carried) {
            return base_name(carried) == base_name(entry);
        };
        return !entry.starts_with('/') && std::ranges::any_of(plan.preload.entries, is_expanded_form);
    });
    put_first(environment, name, plan.preload.entries, kept);
}

}  // namespace

std::vector<std::string> split_library_path(std::string_view value) {
    return split_at_colons_and(';', std::string{value});
}

std::vector<std::string> split_preload(std::string_view value) {
    return without(split_at_colons_and(' ', std::string{value}), {""});
}

LoaderRecord forward_variables(const LoaderPlan& plan, Environment& environment) {
    LoaderRecord record{.forwarded = plan.forward};
    forward_library_path(plan, environment, record);
    forward_preload(plan, environment, record);
    for (const std::string& variable : plan.variables) {
        const std::size_t equals = variable.find('=');
        environment.set(variable.substr(0, equals), variable.substr(equals + 1));
    }
    record.library_path = environment.get("LD_LIBRARY_PATH").value_or("");
    return record;
}

}  // namespace mpiprof
