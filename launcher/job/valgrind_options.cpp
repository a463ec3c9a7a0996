#include "launcher/job/valgrind_options.hpp"

#include "launcher/dialects/dialect.hpp"
#include "launcher/process/child_process.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/search_path.hpp"

namespace mpiprof {

void refuse_bad_valgrind_options(const ToolPlan& plan) {
    const bool is_valgrinds = Names{"cachegrind callgrind massif memcheck"}.contains(plan.name);
    if (!is_valgrinds || plan.arguments.empty() || !find_on_path("valgrind")) return;

    // valgrind stops at the first option that it refuses. With this one last, it runs and writes nothing.
    const std::string last_option = "--end-of-trial";
    std::vector<std::string> words{"valgrind", "--tool=" + plan.name};
    words.insert(words.end(), plan.arguments.begin(), plan.arguments.end());
    words.insert(words.end(), {last_option, "/bin/sh"});
    std::vector<std::string> answer;
    const ChildEnd end =
        run_child({.words = words,
                   .on_line =
                       [&answer](std::string_view line) {
                           if (line.starts_with("valgrind: ") && !line.starts_with("valgrind: Use --help"))
                               answer.emplace_back(line);
                       },
                   .patience = std::chrono::seconds{60}});
    if (end.interrupt) throw Error{{.what = "interrupted"}, end.status()};
    if (answer.empty() || answer.front().ends_with(last_option)) return;
    throw Error{{.what = "valgrind refuses a --tool-arg, so the program was not started",
                 .cause = join(answer, "\n"),
                 .remedy = "its options are listed by: valgrind --tool=" + plan.name + " --help"},
                exit_status::cannot_start};
}

}  // namespace mpiprof
