// mpiprof-errand: does on a host what mpiprof asks before and after a job. See wrappers/ship/errands.hpp.
#include <algorithm>
#include <array>
#include <exception>

#include "wrappers/agent/errands.hpp"
#include "wrappers/agent/shipping.hpp"
#include "wrappers/agent/survey.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/this_host.hpp"
#include "wrappers/rundir/plan.hpp"
#include "wrappers/rundir/rank_identity.hpp"

namespace mpiprof {
namespace {

void check_libraries(const Record& order, Answer& answer) {
    for (const Problem& problem : check_forced_files(read_loader_plan(order))) answer.complain(problem);
}

struct NamedErrand {
    std::string_view name;
    void (*run)(const Record& order, Answer& answer);                             ///< once on each host
    void (*run_on_each)(const RankIdentity& identity, Answer& answer) = nullptr;  ///< in every process
};

constexpr std::array errands{
    NamedErrand{errand::check, check_libraries},           NamedErrand{errand::send_ranks, send_ranks},
    NamedErrand{errand::discard, discard_ranks},           NamedErrand{errand::send_objects, send_objects},
    NamedErrand{errand::survey, survey_host, survey_rank},
};

/// Returns whether this process has anything to do. Else it stays silent.
bool obey(const Record& order, Answer& answer) {
    const auto* const named = std::ranges::find(errands, order.text("errand"), &NamedErrand::name);
    if (named == errands.end()) throw Error{{.what = "unknown errand " + order.text("errand")}};
    const RankIdentity identity = identify_own_rank(order.texts("rank_variables"));
    const bool speaks_for_host = identity.local_rank.value_or(0) == 0;
    if (!speaks_for_host && named->run_on_each == nullptr) return false;
    answer.say("host", {this_host()});
    if (named->run_on_each != nullptr) named->run_on_each(identity, answer);
    if (speaks_for_host) named->run(order, answer);
    return true;
}

void answer_order(std::string_view word) {
    Answer answer;
    const auto give_up = [&answer](const Problem& problem) {
        answer.say("host", {this_host()});
        answer.complain(problem);
    };
    try {
        if (!obey(decode_record(word), answer)) return;
    } catch (const Error& error) {
        give_up(error.problem());
    } catch (const std::exception& error) {
        give_up({.what = error.what()});
    }
    answer.say("done");
}

}  // namespace
}  // namespace mpiprof

int main(int argc, char** argv) {
    using namespace mpiprof;
    if (argc != 2) {
        print_problem(
            {.what = "mpiprof-errand is started by mpiprof, not by hand", .remedy = "see: mpiprof --help"});
        return exit_status::usage;
    }
    // Problems are part of the answer. Any status but 0 would make the launcher end the other hosts' errands.
    answer_order(argv[1]);
    return 0;
}
