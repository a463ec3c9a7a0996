// launcher/doctor answers two questions about the machines, without running the user's program. This header
// is for `mpiprof doctor`: what would keep a job from being profiled, on this host or on every host of a
// launcher's line? events.hpp is for `mpiprof events`: which events can be counted here?
#pragma once

#include <span>
#include <string>
#include <vector>

#include "launcher/cli/options.hpp"
#include "resolver/report/layout.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

enum class Health {
    ok,
    warning,  ///< profiling works, with a limit
    failed,   ///< this line cannot be profiled
};

struct Check {
    std::string name;
    Health health = Health::ok;
    Problem finding;
    std::vector<std::string> hosts;  ///< empty where it concerns the whole line
};

struct Checkup {
    std::vector<Check> checks;

    /// An equal finding of another host only adds that host. Checks of one name stay together.
    void add(const Check& check);

    std::size_t count(Health health) const;
};

std::string checkup_text(const Checkup& checkup, const TextStyle& style);
std::string checkup_json(const Checkup& checkup);

/// The profilers that are tried.
std::vector<std::string> examined_tools();

/// `arguments` are the command's: `options`, then a launcher's line, whose program may be left out.
Checkup check_setup(std::span<const OptionGroup> groups, Arguments arguments, const Options& options);

}  // namespace mpiprof
