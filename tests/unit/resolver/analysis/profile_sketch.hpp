// Builds small resolved profiles from function names, for tests of the analysis.
#pragma once

#include <map>
#include <string>

#include "resolver/analysis/analysis.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {

inline constexpr std::int64_t one_second = 1'000'000'000;

/// A function is written "name" or "name@module"; a stack as "main;solve;memcpy@libc.so.6".
class ProfileSketch {
public:
    explicit ProfileSketch(CostShape shape = CostShape::stacks, const std::optional<Metric>& metric = {}) {
        resolved_.profile.shape = shape;
        resolved_.profile.metrics.add(metric.value_or(Metric{"cost", "ns", shape != CostShape::arcs}));
    }

    JobDescription& description() { return resolved_.profile.job; }

    /// Costs that follow belong to this rank.
    Rank& add_rank(RankData data = RankData::complete) {
        Table<Rank>& ranks = resolved_.profile.ranks;
        costs_.add(RankCosts(1));
        return ranks[ranks.add({.number = static_cast<RankNumber>(ranks.size()), .data = data})];
    }

    StackId spend(std::string_view stack, Cost cost) {
        StackId node;
        for (const std::string_view frame : split(stack, ';')) {
            node = resolved_.profile.stacks.add({node, frame.empty() ? LocationId{} : location(frame)});
        }
        stream().stacks.push_back({node, MetricId{0}, cost, 1});
        return node;
    }

    void call(std::string_view caller, std::string_view callee, Cost inclusive) {
        stream().arcs.push_back({location(caller), location(callee), MetricId{0}, inclusive, 1});
    }

    LocationId location(std::string_view function) {
        LocationId& id = locations_[std::string{function}];
        if (id) return id;
        const std::vector<std::string_view> parts = split(function, '@');
        const std::string path{parts.size() > 1 ? parts[1] : "a.out"};
        ModuleId& module = modules_[path];
        if (!module) {
            module = resolved_.profile.modules.add({.path = path});
            resolved_.symbols.modules.add({.verified = true});
        }
        const FunctionId named = resolved_.symbols.functions.add(
            {.name = std::string{parts[0]}, .module = module, .named_by = NamedBy::symbols});
        resolved_.symbols.locations.add({.frames = {{named}}});
        return id = resolved_.profile.locations.add({module});
    }

    const ResolvedProfile& resolved() {
        for (const RankId rank : costs_.ids()) resolved_.profile.costs.put(rank, costs_[rank]);
        rename_mpi_aliases(resolved_.profile, resolved_.symbols);
        return resolved_;
    }

    Summary summary(const View& view = {}) { return summarize(resolved().profile, resolved().symbols, view); }

    /// The sketch is used up.
    std::shared_ptr<NamedMeasurements> job() {
        resolved();
        return std::make_shared<NamedMeasurements>(
            NamedMeasurements{std::make_unique<ModuleStore>(SymbolSearch{}),
                              {std::move(resolved_.profile)},
                              std::move(resolved_.symbols)});
    }

    /// The report's JSON. The sketch is used up.
    Json report(const View& view = {}) {
        Report made = analyse(job(), view);
        return Json::parse(json_report(made, {}));
    }

    /// Takes the function's name away, and gives its module a remedy.
    void strip(std::string_view function) {
        const LocationId id = location(function);
        Symbols& symbols = resolved_.symbols;
        Function& stripped = symbols.functions[symbols.locations[id].frames.front().function];
        stripped.named_by = NamedBy::address;
        symbols.modules[stripped.module].remedy = "install its debug package";
    }

    /// An empty row where the summary has none.
    FunctionCost row(const Summary& summary, std::string_view name) const {
        for (const FunctionCost& cost : summary.functions) {
            if (resolved_.symbols.functions[cost.function].name == name) return cost;
        }
        return {};
    }

private:
    Stream& stream() { return (costs_.end() - 1)->front(); }

    ResolvedProfile resolved_;
    Table<Rank, RankCosts> costs_;
    std::map<std::string, ModuleId> modules_;
    std::map<std::string, LocationId> locations_;
};

}  // namespace mpiprof
