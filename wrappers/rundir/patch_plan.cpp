#include "wrappers/rundir/patch_plan.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "wrappers/message/words.hpp"
#include "wrappers/rundir/base64.hpp"
#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

/// It belongs to the probe or loop in the line before.
void add_patch_line(Record& record, const std::optional<Patch>& patch) {
    if (!patch) return;
    std::vector<std::int64_t> fixups;
    for (const auto& [target, offset, kind, tail] : patch->fixups)
        fixups.insert(fixups.end(),
                      {static_cast<std::int64_t>(target), offset, static_cast<int>(kind), tail});
    record.add("patch", {std::to_string(patch->address), to_base64(patch->original),
                         to_base64(patch->replacement), to_base64(patch->code), pack_numbers(fixups)});
}

std::optional<Patch> parse_patch(const RecordLine& line) {
    Patch patch{line.number<std::uint64_t>(0).value_or(0), from_base64(line.text(1)),
                from_base64(line.text(2)), from_base64(line.text(3))};
    const std::optional<std::vector<std::int64_t>> numbers = unpack_numbers(line.text(4));
    if (!numbers || numbers->size() % 4 != 0 || patch.code.size() < probe_code_size ||
        patch.original.size() != patch.replacement.size() ||
        patch.original.size() > PatchHead::Bytes{}.size())
        return std::nullopt;
    for (auto field = numbers->begin(); field != numbers->end(); field += 4) {
        patch.fixups.push_back({static_cast<std::uint64_t>(field[0]), static_cast<std::uint32_t>(field[1]),
                                static_cast<Fixup::Kind>(field[2]), static_cast<std::uint16_t>(field[3])});
        if (patch.fixups.back().offset > patch.code.size() - sizeof(std::uint64_t)) return std::nullopt;
    }
    return patch;
}

PlannedLoop parse_planned_loop(const RecordLine& line) {
    PlannedLoop loop{line.text(0), line.text(1)};
    for (std::size_t variant = 0; variant < loop_variant_count; ++variant)
        loop.reasons[variant] = line.text(2 + variant);
    return loop;
}

}  // namespace

void add_wishes(Record& record, const PatchWishes& wishes) {
    if (wishes.empty()) return;
    record.add("probes", wishes.probes);
    for (const auto& [mark, key, header, bounds] : wishes.loops)
        record.add("loop", {mark, key, std::to_string(header), pack_numbers(bounds)});
    record.add("probe_debug_dirs", wishes.debug_dirs);
    record.add("probe_packages", wishes.packages);
    record.add("probe_match_with", wishes.match_with);
    if (wishes.match) record.add("probe_match", {});
}

PatchWishes read_wishes(const Record& record) {
    PatchWishes wishes{.probes = record.texts("probes"),
                       .debug_dirs = record.texts("probe_debug_dirs"),
                       .packages = record.texts("probe_packages"),
                       .match_with = record.texts("probe_match_with"),
                       .match = record.find("probe_match") != nullptr};
    for (const RecordLine& line : record.lines) {
        if (line.key != "loop") continue;
        wishes.loops.push_back({line.text(0), line.text(1), line.number<std::uint64_t>(2).value_or(0),
                                unpack_numbers(line.text(3)).value_or(std::vector<std::int64_t>{})});
    }
    return wishes;
}

void add_plan(Record& record, const ModulePlan& plan) {
    record.add("module", {plan.mark, plan.path});
    for (const PlannedProbe& probe : plan.probes) {
        record.add("probe", {probe.name, probe.source_file, probe.is_code_match ? "code-match" : "",
                             std::to_string(probe.inlined_copies), probe.remark});
        add_patch_line(record, probe.patch);
    }
    for (const PlannedLoop& loop : plan.loops) {
        std::vector<std::string> fields{loop.key, loop.refusal};
        fields.insert(fields.end(), loop.reasons.begin(), loop.reasons.end());
        record.add("loop", std::move(fields));
        add_patch_line(record, loop.patch);
    }
    record.add("near", plan.near_names);
    record.add("fulfilled", plan.fulfilled);
}

std::vector<ModulePlan> read_plans(const Record& record) {
    std::vector<ModulePlan> plans;
    ModulePlan plan;
    bool is_whole = false;
    std::optional<Patch>* last = nullptr;
    for (const RecordLine& line : record.lines) {
        std::optional<Patch>* const owner = std::exchange(last, nullptr);
        if (line.key == "module") {
            plan = {line.text(0), line.text(1)};
            is_whole = true;
        } else if (line.key == "probe") {
            plan.probes.push_back({line.text(0), line.text(1), !line.text(2).empty(),
                                   line.number<std::uint32_t>(3).value_or(0), line.text(4)});
            last = &plan.probes.back().patch;
        } else if (line.key == "loop") {
            last = &plan.loops.emplace_back(parse_planned_loop(line)).patch;
        } else if (line.key == "patch") {
            if (owner != nullptr) *owner = parse_patch(line);
            is_whole = is_whole && owner != nullptr && owner->has_value();
        } else if (line.key == "near") {
            plan.near_names = line.fields;
        } else if (line.key == "fulfilled" && std::exchange(is_whole, false)) {
            plan.fulfilled = line.fields;
            plans.push_back(std::exchange(plan, {}));
        }
    }
    return plans;
}

std::filesystem::path patch_plans_path(const std::filesystem::path& run) {
    return run / "patches.txt";
}

std::vector<std::string> names_near(std::string_view wish, std::vector<std::string> names) {
    constexpr std::size_t most_names = 3;
    std::string word{wish.substr(0, wish.find('@'))};
    std::erase(word, '*');
    std::ranges::stable_sort(names, {}, &std::string::size);
    std::vector<std::string> near;
    while (near.size() < most_names && !word.empty()) {
        std::optional<std::string> name = nearest_word(word, names);
        const auto holding = std::ranges::find_if(
            names, [&](const std::string& other) { return other.find(word) != std::string::npos; });
        if (!name && holding != names.end()) name = *holding;
        if (!name) break;
        std::erase(names, near.emplace_back(*name));
    }
    return near;
}

std::vector<Problem> unfulfilled_wishes(const PatchWishes& wishes, std::span<const ModulePlan> plans) {
    std::vector<std::string> names;
    for (const ModulePlan& plan : plans) std::ranges::copy(plan.near_names, std::back_inserter(names));
    std::vector<Problem> problems;
    for (const std::string& wish : wishes.probes) {
        const auto fulfils = [&](const ModulePlan& plan) { return std::ranges::count(plan.fulfilled, wish); };
        if (std::ranges::any_of(plans, fulfils)) continue;
        const std::vector<std::string> near = names_near(wish, names);
        problems.push_back(
            {.what = "--probe=" + shell_quote(wish) + " fits no function",
             .remedy = near.empty() ? "take the name from a profile; for a stripped file, add --debug-dir=DIR"
                                    : "the nearest names are " + join(near, ", ")});
    }
    return problems;
}

bool send_record(int socket, Record record) {
    record.add("end", {});
    const std::string text = format_record(record);
    for (std::string_view rest = text; !rest.empty();) {
        const ssize_t sent = send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) return false;
        rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(sent, 0)));
    }
    return true;
}

/// The two sides take turns, so nothing follows a record.
std::optional<Record> receive_record(int socket) {
    std::string text = "\n";
    for (std::array<char, 1 << 14> piece{}; !text.ends_with("\nend\n");) {
        const ssize_t size = recv(socket, piece.data(), piece.size(), 0);
        if (size == 0 || (size < 0 && errno != EINTR)) return std::nullopt;
        text.append(piece.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    }
    return parse_record(std::string_view{text}.substr(1));
}

}  // namespace mpiprof
