#include "wrappers/rundir/environment.hpp"

#include <unistd.h>

#include <algorithm>

#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

bool defines(std::string_view entry, std::string_view name) {
    return entry.starts_with(name) && entry.substr(name.size()).starts_with('=');
}

std::string joined_list(std::string_view front, std::string_view back) {
    return std::string{front} + (front.empty() || back.empty() ? "" : ":") + std::string{back};
}

}  // namespace

Environment Environment::current() {
    Environment environment;
    for (char** entry = environ; *entry != nullptr; ++entry) environment.entries_.emplace_back(*entry);
    return environment;
}

std::optional<Environment> Environment::of_process(pid_t process) {
    const std::string text = file_text("/proc/" + std::to_string(process) + "/environ");
    if (text.empty()) return std::nullopt;
    Environment environment;
    for (const std::string_view entry : split(text, '\0')) {
        if (!entry.empty()) environment.entries_.emplace_back(entry);
    }
    return environment;
}

std::optional<std::string> Environment::get(std::string_view name) const {
    for (const std::string& entry : entries_) {
        if (defines(entry, name)) return entry.substr(name.size() + 1);
    }
    return std::nullopt;
}

void Environment::set(std::string_view name, std::string_view value) {
    std::string entry = std::string{name} + '=' + std::string{value};
    unset(name);
    entries_.push_back(std::move(entry));
}

void Environment::set_first(std::string_view name, std::string_view value) {
    set(name, value);
    std::rotate(entries_.begin(), entries_.end() - 1, entries_.end());
}

void Environment::unset(std::string_view name) {
    std::erase_if(entries_, [&](const std::string& entry) { return defines(entry, name); });
}

void Environment::prepend(std::string_view name, std::string_view element) {
    set(name, joined_list(element, get(name).value_or("")));
}

void Environment::append(std::string_view name, std::string_view element) {
    set(name, joined_list(get(name).value_or(""), element));
}

}  // namespace mpiprof
