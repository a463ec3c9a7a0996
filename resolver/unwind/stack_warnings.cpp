#include "resolver/unwind/stack_warnings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "resolver/unwind/module_frames.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/library_kind.hpp"

namespace mpiprof {
namespace {

/// The most that perf copies for one sample.
constexpr std::uint32_t largest_stack_size = 65528;

/// The frame rules at a profile's locations.
class LocatedRules {
public:
    LocatedRules(const Profile& profile, const Symbols& symbols, ModuleStore& modules)
        : profile_{profile}, symbols_{symbols}, modules_{modules} {}

    const ModuleFrames* frames(LocationId location) {
        const ModuleId id = profile_.locations[location].module;
        const auto [known, is_new] = frames_.try_emplace(id);
        if (is_new) {
            if (const auto* files = unwindable_files(profile_.modules[id], modules_))
                known->second.emplace(*files);
        }
        return known->second ? &*known->second : nullptr;
    }

    std::optional<FrameLayout> layout(LocationId location) {
        const std::optional<ElfAddress> address = symbols_.locations[location].address;
        const ModuleFrames* module = address ? frames(location) : nullptr;
        return module != nullptr ? module->layout_at(*address) : std::nullopt;
    }

    /// The bytes that it takes of the program's stack. Nothing where the rules alone do not tell.
    std::optional<std::uint64_t> frame_size(LocationId location) {
        if (profile_.modules[profile_.locations[location].module].kind == ModuleKind::kernel) return 0;
        const auto [known, is_new] = sizes_.try_emplace(location);
        if (const std::optional<FrameLayout> found = is_new ? layout(location) : std::nullopt) {
            const FrameAddressRule& rule = found->rules.frame_address;
            if (rule.expression.empty() &&
                rule.base_register == frames(location)->conventions().stack_pointer)
                known->second = static_cast<std::uint32_t>(rule.offset);
        }
        return known->second;
    }

private:
    const Profile& profile_;
    const Symbols& symbols_;
    ModuleStore& modules_;
    std::map<ModuleId, std::optional<ModuleFrames>> frames_;
    std::map<LocationId, std::optional<std::uint64_t>> sizes_;
};

/// The samples of each stack, over all ranks.
struct StackSamples {
    Table<StackNode, std::uint64_t> of;
    std::uint64_t total = 0;

    explicit StackSamples(const Profile& profile) : of{profile.stacks.size()} {
        for (const RankId rank : profile.ranks.ids()) {
            for (const Stream& stream : profile.costs.get(rank)) {
                for (const StackCost& cost : stream.stacks) {
                    of[cost.stack] += cost.samples;
                    total += cost.samples;
                }
            }
        }
    }
};

/// Samples, by the name of the function or module that is to blame for them.
class Blame {
public:
    explicit Blame(std::uint64_t all_samples) : all_samples_{all_samples} {}

    void add(std::string_view culprit, std::uint64_t samples) {
        by_culprit_[std::string{culprit}] += samples;
        samples_ += samples;
    }

    /// A few samples of a short run say nothing.
    bool matters() const { return samples_ >= 5 && samples_ * 100 >= all_samples_; }

    std::uint64_t samples() const { return samples_; }
    std::string share() const { return share_of(samples_); }

    std::string describe_cut() const {
        return share() + " of the call stacks are cut, so the totals of their outer callers are too low";
    }

    /// "libfoo.so.1 (40.0%), libbar.so.2 (3.1%)"
    std::string top_modules(std::size_t most) const {
        std::multimap<std::uint64_t, std::string, std::greater<>> by_samples;
        for (const auto& [name, samples] : by_culprit_) by_samples.emplace(samples, name);
        std::vector<std::string> shown;
        for (const auto& [samples, name] : by_samples) {
            if (shown.size() < most) shown.push_back(fmt::format("{} ({})", name, share_of(samples)));
        }
        const std::size_t others = by_samples.size() - shown.size();
        return join(shown, ", ") + (others == 0 ? "" : fmt::format(" and {} more", others));
    }

private:
    std::string share_of(std::uint64_t samples) const {
        return format_percent(static_cast<double>(samples), static_cast<double>(all_samples_));
    }

    std::uint64_t all_samples_;
    std::uint64_t samples_ = 0;
    std::map<std::string, std::uint64_t> by_culprit_;
};

std::string_view module_name_at(const Profile& profile, LocationId location) {
    return base_name(profile.modules[profile.locations[location].module].path);
}

const std::string& function_name_at(const Symbols& symbols, LocationId location) {
    return symbols.functions[symbols.locations[location].frames.back().function].name;
}

/// The samples of cut stacks, by the outermost frame that was reached.
std::map<LocationId, std::uint64_t> cut_places(const Profile& profile, const StackSamples& samples) {
    std::map<LocationId, std::uint64_t> places;
    Table<StackNode, LocationId> cut_at{profile.stacks.size()};
    for (const StackId id : profile.stacks.ids()) {
        const StackNode& node = profile.stacks[id];
        if (node.caller)
            cut_at[id] = profile.stacks[node.caller].location ? cut_at[node.caller] : node.location;
        if (cut_at[id] && samples.of[id] != 0) places[cut_at[id]] += samples.of[id];
    }
    return places;
}

/// The samples of stacks that are cut just where perf's copy ends, and whose frames so far fit the largest
/// copy. Nothing tells how much an automatic array takes, or how far a recursion goes on.
std::uint64_t samples_that_need_more_bytes(const Profile& profile, const Symbols& symbols,
                                           const StackSamples& samples, LocatedRules& rules) {
    struct CutStack {
        FunctionId outermost;
        std::uint64_t bytes = 0;
    };
    constexpr std::uint64_t room_for_callers = 1024;
    std::uint64_t count = 0;
    Table<StackNode, std::optional<CutStack>> measured{profile.stacks.size()};
    for (const StackId id : profile.stacks.ids()) {
        const StackNode& node = profile.stacks[id];
        if (!node.location) measured[id] = CutStack{};
        if (!node.location || !node.caller || !measured[node.caller]) continue;
        const CutStack above = *measured[node.caller];
        const FunctionId function = symbols.locations[node.location].frames.back().function;
        const std::optional<std::uint64_t> size = rules.frame_size(node.location);
        if (!size || function == above.outermost) continue;
        const std::uint64_t bytes = above.bytes + *size;
        measured[id] = CutStack{above.outermost ? above.outermost : function, bytes};
        if (bytes > profile.job.stack_size && bytes + room_for_callers <= largest_stack_size)
            count += samples.of[id];
    }
    return count;
}

/// The sampler is loaded by glibc's loader.
std::string advise_sampler(const Profile& profile, ModuleStore& modules) {
    const auto shows_glibc = [&](const Module& module) {
        const ModuleFiles* const files = unwindable_files(module, modules);
        return library_kind(module.path) == LibraryKind::libc ||
               (files != nullptr && std::ranges::count(files->code->dynamic_info().needed, "libc.so.6") > 0);
    };
    return std::any_of(profile.modules.begin(), profile.modules.end(), shows_glibc)
               ? "record again with mpiprof --tool=sample"
               : "link the program with the shared glibc, and record it with mpiprof --tool=sample";
}

std::string advise_largest_copy(const JobDescription& job) {
    return job.run_directory.empty()
               ? fmt::format("record again with perf record --call-graph dwarf,{}", largest_stack_size)
               : fmt::format("record again with --stack-size={}", largest_stack_size);
}

std::vector<Problem> cut_stack_warnings(const Profile& profile, const Symbols& symbols,
                                        ModuleStore& modules) {
    LocatedRules rules{profile, symbols, modules};
    const StackSamples samples{profile};
    Blame too_deep{samples.total};
    Blame undescribed{samples.total};
    Blame absent{samples.total};
    for (const auto& [location, count] : cut_places(profile, samples)) {
        const ModuleKind kind = profile.modules[profile.locations[location].module].kind;
        if (kind == ModuleKind::kernel) continue;  // a sample without user-mode state
        if (rules.layout(location)) {
            too_deep.add(function_name_at(symbols, location), count);
        } else {
            const bool has_file = kind == ModuleKind::file || kind == ModuleKind::vdso;
            const bool is_absent = has_file && rules.frames(location) == nullptr;
            (is_absent ? absent : undescribed).add(module_name_at(profile, location), count);
        }
    }
    std::vector<Problem> warnings;
    if (too_deep.matters()) {
        const bool more_bytes_help =
            samples_that_need_more_bytes(profile, symbols, samples, rules) * 10 >= too_deep.samples() * 9;
        warnings.push_back(
            {too_deep.describe_cut(),
             fmt::format("perf copied at most {} bytes of each stack, which lead no further than {}",
                         profile.job.stack_size.value_or(largest_stack_size), too_deep.top_modules(3)),
             more_bytes_help ? advise_largest_copy(profile.job)
                             : advise_sampler(profile, modules) + ", which follows frames of any size"});
    }
    if (undescribed.matters()) {
        warnings.push_back(
            {undescribed.share() + " of the call stacks are cut in code without call-frame information",
             "they end in " + undescribed.top_modules(5),
             advise_sampler(profile, modules) +
                 ", which finds the callers from the instructions\n"
                 "or build that code with -fasynchronous-unwind-tables; assembly needs .cfi directives"});
    }
    if (absent.matters()) {
        warnings.push_back({absent.share() + " of the call stacks are cut in files that were not found",
                            "they end in " + absent.top_modules(5),
                            "give the files that ran with --debug-dir, --package or --sysroot"});
    }
    return warnings;
}

/// For stacks that a profiler walked inside the program, as gperftools does, or that the CPU recorded.
std::vector<Problem> walked_stack_warnings(const Profile& profile, const Symbols& symbols) {
    const auto marks_a_cut = [](const StackNode& node) { return !node.location; };
    if (std::none_of(profile.stacks.begin(), profile.stacks.end(), marks_a_cut)) return {};
    const StackSamples samples{profile};
    Blame cut{samples.total};
    for (const auto& [location, count] : cut_places(profile, samples))
        cut.add(function_name_at(symbols, location), count);
    if (!cut.matters()) return {};
    if (profile.job.stack_source == StackSource::branch_records) {
        return {{cut.describe_cut(),
                 "the CPU records only the last few calls (LBR); they end in " + cut.top_modules(3),
                 "record again with --call-graph=dwarf"}};
    }
    return {
        {cut.describe_cut(),
         "they are too deep for the profiler, or it could not follow them; they end in " + cut.top_modules(3),
         "self costs are still right; --tool=callgrind follows calls to any depth"}};
}

/// Whatever the chain does beyond such a function, it has passed all of the program's frames.
bool is_entry_function(const Symbols& symbols, LocationId location) {
    const std::string& name = function_name_at(symbols, location);
    return name == "main" || name == "__libc_start_call_main" || name == "__libc_start_main" ||
           name == "start_thread";
}

std::vector<Problem> frame_pointer_warnings(const Profile& profile, const Symbols& symbols,
                                            ModuleStore& modules) {
    LocatedRules rules{profile, symbols, modules};
    Table<Location, bool> omits{profile.locations.size()};
    for (const LocationId location : profile.locations.ids()) {
        const std::optional<FrameLayout> layout = rules.layout(location);
        omits[location] = layout && rules.frames(location)->conventions().omits_frame_pointer(layout->rules);
    }
    // The innermost frame without a frame pointer is where the chain goes astray.
    const StackSamples samples{profile};
    Blame broken{samples.total};
    Table<StackNode, LocationId> broken_at{profile.stacks.size()};
    for (const StackId id : profile.stacks.ids()) {
        const StackNode& node = profile.stacks[id];
        if (node.caller) broken_at[id] = broken_at[node.caller];
        if (node.location && omits[node.location]) broken_at[id] = node.location;
        if (node.location && is_entry_function(symbols, node.location)) broken_at[id] = {};
        if (broken_at[id] && samples.of[id] != 0)
            broken.add(module_name_at(profile, broken_at[id]), samples.of[id]);
    }
    if (!broken.matters()) return {};
    return {
        {broken.share() + " of the call stacks are broken, so totals, callers and MPI time are unreliable",
         "they were recorded by following frame pointers, and this code has none: " + broken.top_modules(8),
         "record again with --call-graph=dwarf, or build that code with -fno-omit-frame-pointer"}};
}

}  // namespace

std::vector<Problem> stack_warnings(const Profile& profile, const Symbols& symbols, ModuleStore& modules) {
    switch (profile.job.stack_source) {
        case StackSource::unwinding: return cut_stack_warnings(profile, symbols, modules);
        case StackSource::frame_pointers: return frame_pointer_warnings(profile, symbols, modules);
        case StackSource::branch_records:
        case StackSource::none: return walked_stack_warnings(profile, symbols);
    }
    return {};
}

}  // namespace mpiprof
