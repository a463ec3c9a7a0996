#include "resolver/pipeline/better_names.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "resolver/import/interner.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Counts over a module's locations. Compared in this order.
struct NameQuality {
    std::size_t named = 0;  ///< from a file, not by the profiler
    std::size_t exactly_named = 0;
    std::size_t with_debuginfo = 0;
    std::size_t with_line = 0;
    std::size_t frames = 0;
    std::size_t with_entry = 0;
    std::size_t with_address = 0;
    bool verified = false;
    std::size_t accepted_files = 0;
    std::size_t with_symbol = 0;  ///< version 1 of the cache lacks many

    explicit NameQuality(const ModuleSources& sources)
        : verified{sources.verified},
          accepted_files{
              static_cast<std::size_t>(std::ranges::count(sources.candidates, true, &Candidate::accepted))} {}

    void add(const Symbols& symbols, LocationId id) {
        const ResolvedLocation& location = symbols.locations[id];
        const Function& function = symbols.functions[location.frames.back().function];
        named += function.named_by <= NamedBy::code_match ? 1 : 0;
        exactly_named += function.named_by <= NamedBy::symbols ? 1 : 0;
        with_debuginfo += function.named_by == NamedBy::debuginfo ? 1 : 0;
        with_line += location.frames.front().line != 0 ? 1 : 0;
        frames += location.frames.size();
        with_entry += function.entry ? 1 : 0;
        with_address += location.address ? 1 : 0;
        with_symbol += function.symbol.empty() ? 0 : 1;
    }

    auto operator<=>(const NameQuality&) const = default;
};

/// For each module and location of one profile, the same in an earlier one; none where it is new.
struct Counterparts {
    Table<Module, ModuleId> modules;
    Table<Location, LocationId> locations;
};

Counterparts find_counterparts(const Profile& profile, const Profile& earlier) {
    Counterparts same;
    if (&profile == &earlier) {
        for (const ModuleId id : profile.modules.ids()) same.modules.add(id);
        for (const LocationId id : profile.locations.ids()) same.locations.add(id);
        return same;
    }
    std::unordered_map<std::string, ModuleId> modules;
    for (const ModuleId id : earlier.modules.ids()) {
        // A path alone may stand for another build by now.
        const Module& module = earlier.modules[id];
        if (!module.build_id.empty() || module.stamp) modules[module_identity(module)] = id;
    }
    for (const Module& module : profile.modules) {
        const ModuleId id = modules[module_identity(module)];
        const bool moved = id && earlier.modules[id].kernel.anchor_address != module.kernel.anchor_address;
        same.modules.add(moved ? ModuleId{} : id);
    }
    std::map<std::pair<ModuleId, Position>, LocationId> locations;
    for (const LocationId id : earlier.locations.ids()) {
        const Location& location = earlier.locations[id];
        if (location.position != Position{}) locations[{location.module, location.position}] = id;
    }
    for (const Location& location : profile.locations) {
        same.locations.add(locations[{same.modules[location.module], location.position}]);
    }
    return same;
}

/// Copies names from several tables into one, in which equal functions are one.
class NameCopier {
public:
    explicit NameCopier(Symbols& target) : target_{target} {}

    FunctionId copy(const Symbols& source, FunctionId id, ModuleId module) {
        Function function = source.functions[id];
        function.module = module;
        function.file = copy(source, function.file);
        FunctionId& known = functions_[{module, function.entry, function.file, function.line, function.name}];
        if (!known) known = target_.functions.add(std::move(function));
        return known;
    }

    ResolvedLocation copy(const Symbols& source, LocationId id, ModuleId module) {
        ResolvedLocation location = source.locations[id];
        for (Frame& frame : location.frames) {
            frame = {copy(source, frame.function, module), copy(source, frame.file), frame.line};
        }
        return location;
    }

private:
    SourceFileId copy(const Symbols& source, SourceFileId id) {
        if (!id) return id;
        SourceFileId& known = files_[source.files[id].path];
        if (!known) known = target_.files.add(source.files[id]);
        return known;
    }

    Symbols& target_;
    std::unordered_map<std::string, SourceFileId> files_;
    std::map<std::tuple<ModuleId, std::optional<ElfAddress>, SourceFileId, std::uint32_t, std::string>,
             FunctionId>
        functions_;
};

Table<Module, std::vector<FunctionId>> functions_by_module(const Symbols& symbols) {
    Table<Module, std::vector<FunctionId>> functions(symbols.modules.size());
    for (const FunctionId id : symbols.functions.ids()) functions[symbols.functions[id].module].push_back(id);
    return functions;
}

struct NameChoice {
    const Profile& profile;
    const Symbols& fresh;
    const Symbols& earlier;
    Counterparts same;
    Table<Module, bool> kept;

    /// Returns whether any module has improved.
    bool decide(bool keep_matches) {
        Table<Module, NameQuality> now(profile.modules.size(), NameQuality{{}});
        Table<Module, NameQuality> before = now;
        for (const ModuleId id : profile.modules.ids()) {
            now[id] = NameQuality{fresh.modules[id]};
            if (same.modules[id]) before[id] = NameQuality{earlier.modules[same.modules[id]]};
        }
        for (const LocationId id : profile.locations.ids()) {
            if (!same.locations[id]) continue;
            now[profile.locations[id].module].add(fresh, id);
            before[profile.locations[id].module].add(earlier, same.locations[id]);
        }
        bool improved = false;
        for (const ModuleId id : profile.modules.ids()) {
            const bool usable =
                same.modules[id] && (keep_matches || earlier.modules[same.modules[id]].matched_with.empty());
            kept.add(usable && before[id] > now[id]);
            improved = improved || now[id] > before[id];
        }
        return improved;
    }

    /// Functions keep their order, by which reports break ties.
    Symbols combine() const {
        Symbols chosen{.warnings = combine_warnings()};
        NameCopier copier{chosen};
        const auto fresh_functions = functions_by_module(fresh);
        const auto earlier_functions = functions_by_module(earlier);
        for (const ModuleId id : profile.modules.ids()) {
            chosen.modules.add(kept[id] ? earlier.modules[same.modules[id]] : fresh.modules[id]);
            for (const FunctionId function :
                 kept[id] ? earlier_functions[same.modules[id]] : fresh_functions[id]) {
                copier.copy(kept[id] ? earlier : fresh, function, id);
            }
        }
        for (const LocationId id : profile.locations.ids()) {
            const ModuleId module = profile.locations[id].module;
            chosen.locations.add(kept[module] && same.locations[id]
                                     ? copier.copy(earlier, same.locations[id], module)
                                     : copier.copy(fresh, id, module));
        }
        return chosen;
    }

    bool concerns_kept_module(const Problem& warning) const {
        for (const ModuleId id : profile.modules.ids()) {
            if (kept[id] && warning.what.find(base_name(profile.modules[id].path)) != std::string::npos)
                return true;
        }
        return false;
    }

    /// That a module's file has gone or changed is no problem where its names are kept.
    std::vector<Problem> combine_warnings() const {
        const auto holds = [](const std::vector<Problem>& warnings, const Problem& warning) {
            return std::ranges::find(warnings, warning) != warnings.end();
        };
        std::vector<Problem> warnings;
        for (const Problem& warning : earlier.warnings) {
            if (concerns_kept_module(warning) || holds(fresh.warnings, warning)) warnings.push_back(warning);
        }
        for (const Problem& warning : fresh.warnings) {
            if (!concerns_kept_module(warning) && !holds(warnings, warning)) warnings.push_back(warning);
        }
        return warnings;
    }
};

}  // namespace

ChosenNames choose_better_names(const Profile& profile, Symbols fresh, const Profile& earlier_profile,
                                const Symbols& earlier, bool keep_matches) {
    NameChoice choice{profile, fresh, earlier, find_counterparts(profile, earlier_profile)};
    const bool improved = choice.decide(keep_matches);
    const bool keeps_any = std::find(choice.kept.begin(), choice.kept.end(), true) != choice.kept.end();
    return {keeps_any ? choice.combine() : std::move(fresh), improved};
}

}  // namespace mpiprof
