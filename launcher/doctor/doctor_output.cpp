// Collects the results of `mpiprof doctor`, and writes them as text and as JSON.
#include <algorithm>
#include <array>
#include <set>

#include "launcher/doctor/doctor.hpp"
#include "resolver/report/json.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

std::string health_name(Health health) {
    constexpr std::array names{"ok", "warning", "failed"};
    return names.at(static_cast<std::size_t>(health));
}

std::string padded(std::string text, std::size_t width) {
    text.resize(std::max(width, text.size() + 1), ' ');
    return text;
}

/// Remedies are not wrapped, so that a command in them can be pasted.
std::string check_text(const Check& check, bool name_hosts, const TextStyle& style) {
    constexpr std::size_t health_width = 9;
    constexpr std::size_t column = 30;
    const std::string indent(column, ' ');
    const std::string where = name_hosts && !check.hosts.empty() ? format_hosts(check.hosts) + ": " : "";
    const std::size_t width = std::max(style.width, 2 * column);

    std::string text = paint(padded(health_name(check.health), health_width),
                             check.health == Health::ok ? Ink::plain : Ink::warning, style) +
                       padded(check.name, column - health_width) +
                       wrap(printable(where + check.finding.what), width, indent, column).substr(column);
    for (const std::string_view line : split(check.finding.cause, '\n')) {
        if (!line.empty()) text += wrap(printable(line), width, indent, column);
    }
    std::string lead = indent + "fix: ";
    for (const std::string_view line : split(check.finding.remedy, '\n')) {
        if (!line.empty()) text += std::exchange(lead, indent + "     ") + printable(line) + '\n';
    }
    return text;
}

}  // namespace

void Checkup::add(const Check& check) {
    const auto same = std::ranges::find_if(checks, [&check](const Check& known) {
        return known.name == check.name && known.health == check.health && known.finding == check.finding;
    });
    if (same != checks.end()) {
        same->hosts.insert(same->hosts.end(), check.hosts.begin(), check.hosts.end());
        return;
    }
    const auto last = std::find_if(checks.rbegin(), checks.rend(),
                                   [&check](const Check& known) { return known.name == check.name; });
    checks.insert(last == checks.rend() ? checks.end() : last.base(), check);
}

std::size_t Checkup::count(Health health) const {
    return static_cast<std::size_t>(std::ranges::count(checks, health, &Check::health));
}

std::string checkup_text(const Checkup& checkup, const TextStyle& style) {
    std::set<std::string> hosts;
    for (const Check& check : checkup.checks) hosts.insert(check.hosts.begin(), check.hosts.end());
    std::string text;
    for (const Check& check : checkup.checks) text += check_text(check, hosts.size() > 1, style);
    const std::size_t failures = checkup.count(Health::failed);
    return text + '\n' + (failures == 0 ? "Ready to profile" : count_of(failures, "check") + " failed") +
           "; " + count_of(checkup.count(Health::warning), "warning") + ".\n";
}

std::string checkup_json(const Checkup& checkup) {
    Json checks = Json::array();
    for (const Check& check : checkup.checks) {
        checks.push_back({{"name", check.name},
                          {"status", health_name(check.health)},
                          {"hosts", std::set<std::string>{check.hosts.begin(), check.hosts.end()}},
                          {"finding", check.finding.what},
                          {"cause", or_null(check.finding.cause)},
                          {"fix", or_null(check.finding.remedy)}});
    }
    return format_json({{"schema", 1}, {"ok", checkup.count(Health::failed) == 0}, {"checks", checks}});
}

}  // namespace mpiprof
