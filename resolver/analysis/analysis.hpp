// This folder turns measurements into the sections of a report. An analysis is a function from an `Analysis`
// to a `Section`, listed in sections.hpp. It formats nothing, and shows in every format with no further
// code.
#pragma once

#include "resolver/analysis/costs/summary.hpp"
#include "resolver/analysis/time/time_axis.hpp"
#include "resolver/analysis/waits/waits.hpp"
#include "resolver/import/loads/libraries.hpp"
#include "resolver/model/measurements.hpp"
#include "resolver/report/report.hpp"
#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

struct WaitGraph;

/// All that is known of a job.
struct NamedMeasurements {
    std::unique_ptr<ModuleStore> modules;
    Measurements measured;
    Symbols symbols;
    unsigned jobs = 0;
    std::optional<TimeAxis> axis = TimeAxis::of(measured.profile);
    bool is_cut = false;  ///< to a window, which the axis then is; see timeline/window.hpp
    mutable std::shared_ptr<const WaitGraph> wait_graph;  ///< the first view makes it for all
};

/// The measurements as one view sees them. It lives as long as the report, so a table's cells may refer to
/// it.
struct Analysis {
    std::shared_ptr<const NamedMeasurements> job;
    View view;

    const Measurements& measured = job->measured;
    const Profile& profile = measured.profile;
    const Symbols& symbols = job->symbols;
    Summary summary = summarize(profile, symbols, view);
    std::shared_ptr<const Waits> waits = find_waits(*job, summary);
    Metric metric = summary.metric ? profile.metrics[summary.metric] : Metric{};
    Unit cost_unit = unit_of(metric.unit);
    double whole_cost = static_cast<double>(whole_of(summary));

    bool has_costs() const { return summary.cost.total != 0; }
    std::string format_cost(double cost) const { return format_value(cost, cost_unit); }
    std::string format_share(Cost cost) const { return format_value(cost, Unit::share, whole_cost); }

    /// A cost that people see as a percentage of the total.
    Column share_column(std::string key, std::string label, std::string meaning = "") const {
        return {std::move(key), std::move(label), Unit::share, std::move(meaning), whole_cost};
    }
};

/// A finding about less of the job than this is not worth the reader's time.
inline constexpr double least_share_of_finding = 0.03;

/// Throws a usage Error where the view asks for a metric or for ranks that the job lacks.
Report analyse(std::shared_ptr<const NamedMeasurements> job, const View& view);

/// A report that has only its subtitle so far, for a command that chooses its own sections.
Report empty_report(const std::shared_ptr<const Analysis>& analysis);

}  // namespace mpiprof
